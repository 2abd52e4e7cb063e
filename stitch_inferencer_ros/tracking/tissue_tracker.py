"""Our tracker: it recognises the tissue around each target in the ROI. It needs no weights."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Matrix, size_of
from stitch_inferencer_ros.core.geometry import resizing, transform, translation
from stitch_inferencer_ros.core.imaging import NEUTRAL, eroded, reduced, texture
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.tracking.map_tracker import Bookmark, Observation, Observations, Scene, moved_box
from stitch_inferencer_ros.tracking.tissue_motion import TissueMotion

# Lengths are in patch pixels, of which a frame's longer side has this many.
_FRAME_SIDE = 427
_TEMPLATE_RADIUS = 16
_NEAR_RADIUS = 3
_SEARCH_RADIUS = 12
_PATCH_RADIUS = _TEMPLATE_RADIUS + _SEARCH_RADIUS
_PATCH_SIDE = 2 * _PATCH_RADIUS + 1
_MIDDLE = (slice(_SEARCH_RADIUS, -_SEARCH_RADIUS),) * 2

TEMPLATE_NAMES = ("first", "recent", "candidate", "previous")
TEMPLATE_SHAPE = (2 * _TEMPLATE_RADIUS + 1,) * 2

_PROBATION_FRAMES = 8

# Shares of a template.
_ENOUGH_KNOWN = 0.4
_MOSTLY_KNOWN = 0.8

# Normalised cross-correlations.
_PLAUSIBLE = 0.5
_SURE = 0.7
_UNCHANGED = 0.85


class _Match(NamedTuple):
    step_x: float
    step_y: float
    score: float


class _Picture(NamedTuple):
    """The ROI, at about the patches' scale."""

    grey: Array
    map_to_grey: Matrix


@dataclass
class _Track:
    """A target in a plane of its own, fixed to the map, so that the scope's roll and zoom never change its template."""

    plane_to_map: Matrix
    box: Box  # in that plane
    first: Array | None = None  # its template when it was added: matching this cannot drift
    recent: Array | None = None  # a later template, since tissue changes
    # The next `recent`, on probation: the edge of a tool that the mask missed must not become part of the template.
    candidate: Array | None = None
    probation: int = 0
    previous: Array | None = None  # whatever was there a frame ago, which carries it while it is not recognised
    carried_from: Box | None = None  # where it was last recognised, if it has been carried since

    def patch_to_map(self, box: Box) -> Matrix:
        return self.plane_to_map @ translation(box.x, box.y)


class TissueTracker:
    """The ROI's memory moves with the live tissue, so following it there also carries a hidden target."""

    backend = "tissue on cpu"

    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._motion = TissueMotion()

    def add(self, target_id: int, box: Box, scene: Scene) -> None:
        step_px = max(_step_px(scene), min(box.width, box.height) / (2 * _TEMPLATE_RADIUS))
        plane_to_frame = translation(box.x, box.y) @ np.diag([step_px, step_px, 1])
        plane_to_map = scene.frame_to_map @ plane_to_frame
        track = _Track(plane_to_map, Box(0, 0, box.width / step_px, box.height / step_px))
        picture = _picture(scene)
        _follow(track, _patches(picture, [plane_to_map])[0], track.box)
        if not self._tracks:
            self._motion.carry(np.empty((0, 2)), scene, *picture)
        self._tracks[target_id] = track

    def remove(self, target_id: int) -> None:
        del self._tracks[target_id]
        if not self._tracks:  # the next target may be on another map
            self._motion = TissueMotion()

    def bookmark(self, target_id: int) -> Bookmark:
        track = self._tracks[target_id]
        templates = {name: template for name in TEMPLATE_NAMES if (template := getattr(track, name)) is not None}
        return Bookmark(track.plane_to_map, track.box, templates, track.probation, track.carried_from)

    def resume(self, target_id: int, bookmark: Bookmark, scene: Scene) -> None:
        plane_to_map, box, templates, probation, carried_from = bookmark
        self._tracks[target_id] = _Track(plane_to_map, box, probation=probation, carried_from=carried_from, **templates)

    def update(self, scene: Scene) -> list[Observations]:
        if not self._tracks:
            return [Observations(scene.view, {})]
        tracks, picture = self._tracks.values(), _picture(scene)
        before = [track.box for track in tracks]
        self._move_with_tissue(scene, picture)
        _return_carried(tracks, picture)
        patches = _patches(picture, [track.patch_to_map(track.box) for track in tracks])
        map_to_frame, observations = scene.map_to_frame, {}
        for (target_id, track), patch, box in zip(self._tracks.items(), patches, before, strict=True):
            recognised = _follow(track, patch, box)
            observations[target_id] = Observation(moved_box(map_to_frame @ track.plane_to_map, track.box), recognised)
        return [Observations(scene.view, observations)]

    def flush(self) -> list[Observations]:
        return []

    def _move_with_tissue(self, scene: Scene, picture: _Picture) -> None:
        """A heart beats further in one frame than a template is looked for."""
        tracks = self._tracks.values()
        on_map = np.array([transform(track.plane_to_map, np.array(track.box[:2], float)) for track in tracks])
        for track, point in zip(tracks, self._motion.carry(on_map, scene, *picture), strict=True):
            x, y = transform(np.linalg.inv(track.plane_to_map), point).tolist()
            track.box = track.box._replace(x=x, y=y)


def _return_carried(tracks: Iterable[_Track], picture: _Picture) -> None:
    """What carried a target off may have been a tool, so keep looking where it was."""
    carried = [(track, track.carried_from) for track in tracks if track.carried_from]
    if not carried:
        return
    patches = _patches(picture, [track.patch_to_map(box) for track, box in carried])
    for (track, box), patch in zip(carried, patches, strict=True):
        if _match(track.recent, patch, _SEARCH_RADIUS, _SURE):
            track.box = box


def _follow(track: _Track, patch: Array, before: Box) -> bool:
    """Move the track to where the patch, which is centred on it, shows it. Returns whether it was recognised.

    `before` is where it was in the previous frame.
    """
    enough_known = _known_share(patch[_MIDDLE]) >= _ENOUGH_KNOWN
    if track.first is None:
        # Where nothing is known yet, or the tissue has no texture, only the flow moves it until there is a template.
        track.first = track.recent = patch[_MIDDLE] if enough_known else None
        return True
    recognised = _recognise(track, patch) if enough_known else None
    match = recognised or _match(track.previous if enough_known else None, patch, _SEARCH_RADIUS, _SURE)
    step_x, step_y, score = match or (0, 0, 0)
    template = cv2.getRectSubPix(patch, size_of(track.first), (step_x + _PATCH_RADIUS, step_y + _PATCH_RADIUS))
    track.previous = template if _known_share(template) >= _MOSTLY_KNOWN else None
    track.carried_from = None if recognised else track.carried_from or before
    track.box = Box(track.box.x + step_x, track.box.y + step_y, track.box.width, track.box.height)

    if not recognised:
        track.candidate = None
    elif track.candidate is not None:
        track.probation -= 1
        if track.probation == 0:
            track.recent, track.candidate = track.candidate, None
    elif score < _UNCHANGED:
        track.candidate, track.probation = track.previous, _PROBATION_FRAMES
    return recognised is not None


def _recognise(track: _Track, patch: Array) -> _Match | None:
    """Try the first template, then the recent one. Only a near match of the recent one may have a low NCC."""
    return (
        _match(track.first, patch, _NEAR_RADIUS, _SURE)
        or _match(track.first, patch, _SEARCH_RADIUS, _SURE)
        or _match(track.recent, patch, _NEAR_RADIUS, _PLAUSIBLE)
        or _match(track.recent, patch, _SEARCH_RADIUS, _SURE)
    )


def _match(template: Array | None, patch: Array, radius: int, min_score: float) -> _Match | None:
    if template is None:
        return None
    inner = slice(_SEARCH_RADIUS - radius, _PATCH_SIDE - _SEARCH_RADIUS + radius)
    scores = cv2.matchTemplate(patch[inner, inner], template, cv2.TM_CCOEFF_NORMED)
    x, y = cv2.minMaxLoc(scores - _distance_penalty(radius))[3]
    if scores[y, x] < min_score or not (0 < x < 2 * radius and 0 < y < 2 * radius):
        return None
    fine_x, fine_y = _peak(scores[y - 1 : y + 2, x - 1 : x + 2])
    return _Match(x + fine_x - radius, y + fine_y - radius, float(scores[y, x]))


@cache
def _distance_penalty(radius: int) -> Array:
    """Settles ties, such as along a vessel."""
    offsets = np.arange(-radius, radius + 1, dtype=np.float32) / _SEARCH_RADIUS
    return 0.15 * (offsets[:, None] ** 2 + offsets**2)


def _peak(scores: Array) -> tuple[float, float]:
    """The top of the paraboloid through 3 x 3 scores, from the middle one."""
    (top_left, top, top_right), (left, middle, right), (bottom_left, bottom, bottom_right) = scores.tolist()
    slope_x, slope_y = (right - left) / 2, (bottom - top) / 2
    xx, yy = 2 * middle - left - right, 2 * middle - top - bottom
    xy = (top_right + bottom_left - top_left - bottom_right) / 4
    determinant = xx * yy - xy * xy
    if xx <= 0 or determinant <= 1e-9:
        return 0, 0
    x, y = (yy * slope_x - xy * slope_y) / determinant, (xx * slope_y - xy * slope_x) / determinant
    return min(max(x, -1), 1), min(max(y, -1), 1)


def _picture(scene: Scene) -> _Picture:
    roi = scene.view.roi
    roi_px_per_step = _step_px(scene) * np.sqrt(abs(np.linalg.det(scene.view.frame_to_roi[:2, :2])))
    grey = reduced(cv2.cvtColor(roi, cv2.COLOR_RGB2GRAY), round(1.1 * max(size_of(roi)) / max(roi_px_per_step, 1)))
    return _Picture(grey, resizing(size_of(roi), size_of(grey)) @ scene.map_to_roi)


def _patches(picture: _Picture, planes_to_map: list[Matrix]) -> Array:
    """The texture around each plane's origin: N x side x side. They are normalised as one tall image, for speed."""
    grey, map_to_grey = picture
    patch_to_plane = translation(-_PATCH_RADIUS, -_PATCH_RADIUS)
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (_PATCH_SIDE, _PATCH_SIDE)
    stack = np.vstack(
        [cv2.warpPerspective(grey, map_to_grey @ p @ patch_to_plane, size, flags=flags) for p in planes_to_map]
    )
    known = eroded((stack > 0).view(np.uint8), 2)
    return texture(cv2.GaussianBlur(stack, (3, 3), 0), known, 15).reshape(-1, _PATCH_SIDE, _PATCH_SIDE)


def _step_px(scene: Scene) -> float:
    return max(1.0, max(scene.view.placement.frame_size) / _FRAME_SIDE)


def _known_share(template: Array) -> float:
    return np.count_nonzero(template != NEUTRAL) / template.size
