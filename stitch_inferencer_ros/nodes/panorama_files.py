"""Saves panoramas for a service, which anybody on the network can call."""

import os
import tempfile
from datetime import datetime
from pathlib import Path

from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.images import encode_png
from stitch_inferencer_ros.io.naming import naming


def panorama_file(folder: str, name: str) -> Path:
    name = name or f"panorama_{datetime.now():%Y%m%d_%H%M%S_%f}"
    if name.startswith(".") or "/" in name or "\\" in name or not name.isprintable():
        raise InputError(f"{name!r} is not a plain file name; panoramas go only into node.panorama_folder")
    return Path(folder).expanduser().absolute() / (name if name.lower().endswith(".png") else f"{name}.png")


def save_panorama(panorama: Image, file: Path) -> None:
    """Writes atomically, and never overwrites a file."""
    with naming(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(file):
            raise InputError("it exists already")
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".saving-") as scratch:
            draft = Path(scratch) / "panorama"
            with draft.open("wb") as stream:
                stream.write(encode_png(panorama))
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
