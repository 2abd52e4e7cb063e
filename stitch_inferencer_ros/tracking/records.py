"""What is kept of each target, in memory and in a saved map."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stitch_inferencer_ros.core.saved import Arrays, Saved, under
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.tracking.map_tracker import Bookmark
from stitch_inferencer_ros.tracking.tissue_tracker import TEMPLATE_NAMES, TEMPLATE_SHAPE


@dataclass
class Record:
    """A target that is neither waiting, followed nor bookmarked is lost for good."""

    box: Box  # as given
    seen_s: float = 0.0
    waiting: bool = False  # for the first frame that shows tissue
    followed: bool = False  # by the tracker
    epoch: int = 0  # of its map
    bookmark: Bookmark | None = None  # while that map is not the one in use


class SavedTargets(NamedTuple):
    records: dict[int, Record]
    used_ids: set[int]

    def arrays(self) -> Arrays:
        arrays = {"ids": np.array(list(self.records), np.int64), "used_ids": np.array(sorted(self.used_ids), np.int64)}
        for target_id, record in self.records.items():
            arrays |= under(str(target_id), _arrays_of(record))
        return under("targets", arrays)


def saved_targets(saved: Saved) -> SavedTargets:
    """A map that was saved without an inference node has none."""
    if "targets/ids" not in saved:
        return SavedTargets({}, set())
    part = saved.part("targets")
    ids, used_ids = (part.array(name, np.int64, None).tolist() for name in ("ids", "used_ids"))
    return SavedTargets({target_id: _record_from(part.part(str(target_id))) for target_id in ids}, {*ids, *used_ids})


def _arrays_of(record: Record) -> Arrays:
    arrays = {"box": np.array(record.box, float), "seen_s": np.array(record.seen_s), "epoch": np.array(record.epoch)}
    if (bookmark := record.bookmark) and np.isfinite(bookmark.box).all():
        arrays |= {"plane_to_map": bookmark.plane_to_map, "box_in_plane": np.array(bookmark.box, float)}
        arrays |= {"probation": np.array(bookmark.probation)} | under("templates", bookmark.templates)
        if bookmark.carried_from:
            arrays["carried_from"] = np.array(bookmark.carried_from, float)
    return arrays


def _record_from(saved: Saved) -> Record:
    record = Record(_box(saved, "box"), saved.number("seen_s"), epoch=saved.integer("epoch"))
    if "plane_to_map" in saved:
        part = saved.part("templates")
        templates = {name: part.array(name, np.uint8, *TEMPLATE_SHAPE) for name in TEMPLATE_NAMES if name in part}
        plane_to_map, box = saved.matrix("plane_to_map"), _box(saved, "box_in_plane")
        carried_from = _box(saved, "carried_from") if "carried_from" in saved else None
        record.bookmark = Bookmark(plane_to_map, box, templates, saved.integer("probation"), carried_from)
    return record


def _box(saved: Saved, name: str) -> Box:
    return Box(*saved.array(name, np.float64, 4).tolist())
