"""Which files make up a bag. This module is cheap to import, unlike the readers."""

from pathlib import Path

from natsort import natsorted

from stitch_inferencer_ros.media.naming import naming

ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag", ".bag.active")
METADATA = "metadata.yaml"


def storage_files(path: Path) -> list[Path]:
    """In the order in which a split bag was recorded. Empty if `path` is no bag."""
    with naming(path):
        candidates = [file for file in path.iterdir() if not file.name.startswith(".")] if path.is_dir() else [path]
    files = {file for file in candidates if file.name.lower().endswith(ENDINGS)}
    # A recorder that dies while it compresses a file leaves both forms.
    return natsorted((file for file in files if file.with_suffix("") not in files), key=lambda file: file.name)
