"""What a run folder holds, and what may be replaced in one."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from stitch_inferencer_ros.errors import InputError
from stitch_inferencer_ros.media.naming import naming

FORMAT_VERSION = 1

RUN, FRAMES, PANORAMA, OVERLAY = "run.json", "frames.jsonl", "panorama.png", "overlay.mp4"
TARGETS_3D, BAG = "targets_3d.jsonl", "bag"
IMAGE_KINDS = ("tool_free", "tool_masks", "roi", "labels", "frames")
SAVE_KINDS = (*IMAGE_KINDS, BAG)
ENTRIES = (RUN, FRAMES, PANORAMA, OVERLAY, TARGETS_3D, "left", "right", *SAVE_KINDS)


def check_out_folder(folder: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder in which a run would destroy something that it was not asked to."""
    with naming(folder):
        if not folder.exists() or not any(folder.iterdir()):
            return
        if not overwrite:
            raise InputError("the folder exists and is not empty; name another, or add --overwrite")
        entries = _entries(folder)
        if entries and not any((folder / name).is_file() for name in (RUN, FRAMES, TARGETS_3D)):
            raise InputError(f"it is not a run folder, so --overwrite will not replace its {entries[0].name}")
        for path in inputs:
            if any(path.resolve().is_relative_to(entry.resolve()) for entry in entries):
                raise InputError(f"--overwrite would delete {path}, which this run reads")


def clear_out_folder(folder: Path) -> None:
    """Make the folder, or remove an earlier run from it. Files that no run writes stay."""
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for entry in _entries(folder):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()


def _entries(folder: Path) -> list[Path]:
    return [folder / name for name in ENTRIES if (folder / name).exists()]
