"""Writes a file that appears whole or not at all."""

import os
import tempfile
from pathlib import Path

from stitch_inferencer_ros.io.naming import naming


def write_atomically(path: Path, data: bytes) -> None:
    with naming(path), tempfile.TemporaryDirectory(dir=path.parent, prefix=".saving-") as scratch:
        draft = Path(scratch) / "draft"
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
