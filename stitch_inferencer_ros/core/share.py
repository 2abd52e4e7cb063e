"""Finds the files that ship beside the code: msg/, srv/, launch/ and config/."""

from pathlib import Path


def share_folder() -> Path:
    """The checkout, or share/stitch_inferencer_ros under the prefix that pip or colcon installed to."""
    package = Path(__file__).parents[1]
    candidates = [package.parent, *(prefix / "share" / package.name for prefix in package.parents)]
    return next(folder for folder in candidates if (folder / "package.xml").is_file())
