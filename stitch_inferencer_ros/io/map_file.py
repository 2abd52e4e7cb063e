"""Saved maps: .npz archives of plain arrays. Nothing in one is ever unpickled."""

import io
import time
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.saved import Arrays, Saved
from stitch_inferencer_ros.io.atomic import write_atomically
from stitch_inferencer_ros.io.naming import naming

MAP_VERSION = 1
_MAX_BYTES = 4 * 2**30  # unpacked


def write_map(path: Path, arrays: Arrays) -> None:
    write_atomically(path, encode_map(arrays))


def encode_map(arrays: Arrays) -> bytes:
    return packed(arrays | {"map_version": np.array(MAP_VERSION), "written_s": np.array(time.time())})


def read_map(path: Path) -> Saved:
    with naming(path), path.open("rb") as file:
        arrays = unpacked(file)
    saved = Saved(str(path), arrays)
    if "map_version" not in saved:
        raise InputError(f"{path}: it is not a saved map")
    if (version := saved.integer("map_version")) != MAP_VERSION:
        raise InputError(f"{path}: it is a map of version {version}, and this release reads version {MAP_VERSION}")
    return Saved(str(path), arrays, age_s=max(0.0, time.time() - saved.number("written_s")))


def packed(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def unpacked(file: BinaryIO) -> Arrays:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_BYTES:
                raise ValueError("it would unpack to over 4 GB")
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
            }
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, MemoryError) as error:
        raise InputError(f"it is not a saved map, or is corrupt: {error}") from None
