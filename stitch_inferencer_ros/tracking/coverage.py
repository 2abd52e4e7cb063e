"""Where on its map tissue has been seen. Live, the map is in another process, so this is noted from the views."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Mask, Matrix, Points
from stitch_inferencer_ros.core.frames import TISSUE
from stitch_inferencer_ros.core.geometry import centre_of, landed, local_scale, resizing, transform
from stitch_inferencer_ros.core.saved import Arrays, Saved, under
from stitch_inferencer_ros.core.views import Status, View

_CELLS = 48, 36
_PLACES_ACROSS = 12  # a frame's longer side; each keeps one footprint
_MAX_FOOTPRINTS = 1024


class _Footprint(NamedTuple):
    frame_to_map: Matrix
    frame_size: tuple[int, int]
    tissue: Mask
    most_cells: int  # of tissue, in any frame from this place
    time_s: float


class Coverage:
    def __init__(self) -> None:
        self._footprints: dict[tuple[int, ...], _Footprint] = {}  # by epoch and place, the newest last

    def note(self, view: View) -> None:
        placement = view.placement
        if placement.status is Status.LOST:
            return
        to_map, size = placement.frame_to_map, placement.frame_size
        centre = centre_of(size).tolist()
        scale = 2 ** (level := round(math.log2(local_scale(to_map, centre))))
        place = (round(along * _PLACES_ACROSS / (scale * max(size))) for along in landed(to_map, [centre])[0])
        key = placement.epoch, level, *place
        tissue = cv2.resize(view.mask, _CELLS, interpolation=cv2.INTER_NEAREST_EXACT) == TISSUE
        cells, before = int(np.count_nonzero(tissue)), self._footprints.get(key)
        if before is None or cells >= 0.95 * before.most_cells:  # a tool must not make us forget what it hides
            self._footprints.pop(key, None)
            most = max(cells, before.most_cells if before else 0)
            self._footprints[key] = _Footprint(to_map, size, tissue, most, placement.time_s)
        if len(self._footprints) > _MAX_FOOTPRINTS:
            del self._footprints[next(iter(self._footprints))]

    def seen_s(self, view: View, point: Points) -> float | None:
        """When the tissue at a point of this frame's plane was seen, in stream time. None if it never was."""
        placement = view.placement
        if placement.status is Status.LOST:
            return None
        if (cell := _cell(view.frame_to_ages, point, view.age_s)) and np.isfinite(view.age_s[cell]):
            return placement.time_s - float(view.age_s[cell])
        to_this_map = {**placement.joined, placement.epoch: np.eye(3)}
        for (epoch, *_), (to_map, size, tissue, _, time_s) in reversed(self._footprints.items()):
            if epoch in to_this_map and time_s <= placement.time_s:
                to_cells = resizing(size, _CELLS) @ np.linalg.inv(to_this_map[epoch] @ to_map) @ placement.frame_to_map
                if (cell := _cell(to_cells, point, tissue)) and tissue[cell]:
                    return time_s
        return None

    def export(self) -> Arrays:
        """As plain arrays, for a saved map."""
        if not self._footprints:
            return {}
        prints = self._footprints.values()
        arrays = {
            "places": np.array([(*key, *one.frame_size) for key, one in self._footprints.items()], np.int64),
            "frame_to_map": np.array([one.frame_to_map for one in prints], float),
            "tissue": np.array([one.tissue for one in prints]),
            "time_s": np.array([one.time_s for one in prints], float),
        }
        return under("coverage", arrays)

    @classmethod
    def restored(cls, saved: Saved) -> "Coverage":
        """A map of an earlier version has none."""
        coverage, part = cls(), saved.part("coverage")
        if "places" in part or "time_s" in part:
            places = part.array("places", np.int64, None, 6)
            to_map = part.array("frame_to_map", float, len(places), 3, 3)
            if (places[:, 4:] < 1).any() or not np.linalg.det(to_map).all():
                raise part.corrupt("places")
            tissue = part.array("tissue", bool, len(places), *_CELLS[::-1])
            times_s = part.array("time_s", float, len(places)).tolist()
            for i, (*key, width, height) in enumerate(places.tolist()):
                footprint = _Footprint(to_map[i], (width, height), tissue[i], int(tissue[i].sum()), times_s[i])
                coverage._footprints[tuple(key)] = footprint
        return coverage


def _cell(to_cells: Matrix, point: Points, cells: Mask) -> tuple[int, int] | None:
    x, y = np.rint(transform(to_cells, point))
    return (int(y), int(x)) if 0 <= x < cells.shape[1] and 0 <= y < cells.shape[0] else None
