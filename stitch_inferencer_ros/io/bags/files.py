"""Which files make up a bag. This module is cheap to import, unlike the readers."""

from pathlib import Path

from natsort import natsorted

from stitch_inferencer_ros.io.images import list_images
from stitch_inferencer_ros.io.naming import naming

ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag", ".bag.active")
METADATA = "metadata.yaml"


def storage_files(path: Path) -> list[Path]:
    """In the order in which a split bag was recorded."""
    with naming(path):
        candidates = [file for file in path.iterdir() if not file.name.startswith(".")] if path.is_dir() else [path]
    files = {file for file in candidates if file.name.lower().endswith(ENDINGS)}
    # A recorder that dies while it compresses a file leaves both forms.
    return natsorted((file for file in files if file.with_suffix("") not in files), key=lambda file: file.name)


def is_bag(path: Path) -> bool:
    """A folder of images stays one with a bag among them, and a bag stays one with a screenshot in it."""
    if not path.is_dir():
        return path.name.lower().endswith(ENDINGS)
    files, images = len(storage_files(path)), len(list_images(path))
    if (path / METADATA).is_file():
        return files > 0 or images == 0
    return files >= max(images, 1)
