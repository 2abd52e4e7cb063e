"""Our tracker. Flow carries each target; its templates, and whole views in which it was seen, confirm it."""

import copy
from collections import Counter, deque
from typing import Any

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask, Matrix
from stitch_inferencer_ros.core.geometry import translation
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.tracking.scene import Bookmark, Observation, Observations, Scene
from stitch_inferencer_ros.tracking.tissue import bookmarks
from stitch_inferencer_ros.tracking.tissue.motion import TissueMotion
from stitch_inferencer_ros.tracking.tissue.search import Search
from stitch_inferencer_ros.tracking.tissue.texture import TissueTexture
from stitch_inferencer_ros.tracking.tissue.tracks import FIRST, RECENT, TRACK, moved, scale_of
from stitch_inferencer_ros.tracking.tissue.views import PastView, ViewAligner
from stitch_inferencer_ros.tracking.tracker import Tracker

_LEAST_VARIANCE = 0.09
_RESUMED_FRAMES = 4  # a track that is taken up again has missed at least so many
_REMEMBERED_FRAMES = 90  # a target given in an older frame is searched for, around its place on the map

# In frames.
_SURROUNDINGS_INTERVAL = 2  # between two cuts of the wide templates
_VIEW_INTERVAL = 10  # between two recent views
_ALIGNED_INTERVAL, _CHECK_INTERVAL = 3, 8  # between two alignments of a view, with and without a missing track


class TissueTracker(Tracker):
    def __init__(self) -> None:
        self._tracks = np.zeros(0, TRACK)
        self._motions: deque[TissueMotion] = deque(maxlen=_REMEMBERED_FRAMES)
        self._texture: TissueTexture | None = None
        self._aligner = ViewAligner()
        self._confirmed: Mask | None = None  # by a first view,
        self._confirmed_at = -1  # in the frame of this sequence

    def __deepcopy__(self, memo: dict[int, Any]) -> "TissueTracker":
        """NumPy does not copy the objects in a field that holds several, and the views change as they are tried."""
        twin = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        for index, view in np.ndenumerate(self._tracks["views"]):
            twin._tracks["views"][index] = copy.deepcopy(view, memo)
        return twin

    def update_scene(self, scene: Scene) -> list[Observations]:
        motion = self._note_motion(scene)
        if not len(self._tracks):
            return [Observations(scene.view, {})]
        texture = self._texture_of(scene)
        confirmed = self._confirmed if 0 < motion.sequence - self._confirmed_at <= _ALIGNED_INTERVAL else None
        motion.carry(self._tracks, texture, confirmed)
        search = Search(self._tracks, texture)
        search.recognise()
        search.follow_surroundings()
        if not self._follow_view(search, FIRST, texture, motion.sequence):
            self._follow_view(search, RECENT, texture, motion.sequence)
        search.look_further()
        search.conclude(learn_surroundings=motion.sequence % _SURROUNDINGS_INTERVAL == 0)
        if motion.sequence % _VIEW_INTERVAL == 0:
            _note_view(self._tracks, self._tracks["found"] & ~self._tracks["covered"], RECENT, _view_of(texture))
        return [Observations(scene.view, self._observations(scene, texture))]

    def add_in_scene(self, target_id: int, box: Box, scene: Scene) -> None:
        texture = self._texture_of(scene)
        step_px = texture.step_px
        patch_to_map = scene.frame_to_map @ translation(box.x, box.y) @ np.diag([step_px, step_px, 1])
        track = _new_track(target_id, patch_to_map, (box.width / step_px, box.height / step_px), scene)
        Search(track, texture).start()
        views = (view for view in self._tracks["views"][:, FIRST] if view and view.frame.grey is texture.as_frame.grey)
        _note_view(track, np.ones(1, bool), FIRST, next(views, None) or _view_of(texture))
        for motion in self._motions:
            if motion.sequence > scene.view.placement.sequence and motion.epoch == scene.view.placement.epoch:
                motion.carry(track, texture)
        self._tracks = np.concatenate([self._tracks, track])

    def remove_from_scene(self, target_id: int) -> None:
        self._tracks = self._tracks[self._tracks["id"] != target_id]
        if not len(self._tracks):
            self._confirmed = None

    def bookmark_in_scene(self, target_id: int) -> Bookmark:
        (track,) = self._tracks[self._tracks["id"] == target_id]
        patch_to_map = np.vstack([track["on_map"], (0, 0, 1)])
        return Bookmark(patch_to_map, Box(0, 0, *track["size"].tolist()), bookmarks.state_of(track))

    def resume_in_scene(self, target_id: int, bookmark: Bookmark, scene: Scene) -> None:
        plane_to_map, box, state = bookmark
        track = _new_track(target_id, plane_to_map @ translation(box.x, box.y), box[2:], scene)
        if not bookmarks.restore(track, state, self._tracks):
            super().resume_in_scene(target_id, bookmark, scene)
            return
        followed = scene.view.motion and not scene.view.placement.join  # from a saved map's last frame
        track["sequence"] -= 1 if followed else _RESUMED_FRAMES
        self._tracks = np.concatenate([self._tracks, track])

    def _follow_view(self, search: Search, slot: int, texture: TissueTexture, sequence: int) -> bool:
        """One view in a frame: that for which the most tracks have waited longest. Returns whether it aligned."""
        tracks = self._tracks
        views, missing = tracks["views"][:, slot], tracks["score"] == 0
        waiting = Counter(views[missing | (slot == FIRST) & (tracks["slot"] != FIRST)])
        # A first view that does not align costs little, and its return must not be missed.
        at_once = {*views[missing & tracks["found"]], *(view for view in views[missing] if view and view.failures)}
        intervals = dict.fromkeys(views[missing], _ALIGNED_INTERVAL) | dict.fromkeys(
            at_once if slot == FIRST else (), 1
        )
        due = [view for view in waiting if view and sequence - view.tried_at >= intervals.get(view, _CHECK_INTERVAL)]
        if not due:
            return False
        view = max(due, key=lambda view: waiting[view] * (sequence - view.tried_at))
        view.tried_at, which = sequence, np.flatnonzero((views == view) & (missing | (slot == FIRST)))
        sighted = self._aligner.sight(view, tracks["in_views"][which, slot], texture)
        if sighted:
            search.follow_view(which, slot, sighted)
        if sighted and slot == FIRST:
            self._confirmed, self._confirmed_at = sighted.confirmed, sequence
        return bool(sighted)

    def _note_motion(self, scene: Scene) -> TissueMotion:
        motion = TissueMotion(scene)
        if self._motions and self._motions[-1].sequence >= motion.sequence:  # another stream
            self._motions.clear()
        self._motions.append(motion)
        return motion

    def _texture_of(self, scene: Scene) -> TissueTexture:
        if self._texture is None or self._texture.view is not scene.view:
            self._texture = TissueTexture(scene)
        return self._texture

    def _observations(self, scene: Scene, texture: TissueTexture) -> dict[int, Observation]:
        tracks = self._tracks
        in_frame = moved(scene.map_to_frame, tracks["on_map"])
        boxes = np.column_stack([in_frame[..., 2], scale_of(in_frame)[:, None] * tracks["size"]])
        of_map = np.abs(texture.map_variance - tracks["map_variance"])
        sigmas_px = texture.step_px * np.sqrt(
            _LEAST_VARIANCE + tracks["variance"] + tracks["bias"] + tracks["dispute"] + of_map
        )
        rows = zip(*(column.tolist() for column in (tracks["id"], boxes, tracks["found"], sigmas_px)), strict=True)
        return {target_id: Observation(Box(*box), found, sigma_px) for target_id, box, found, sigma_px in rows}


def _new_track(target_id: int, patch_to_map: Matrix, size: tuple[float, ...], scene: Scene) -> Array:
    track, placement = np.zeros(1, TRACK), scene.view.placement
    track["id"], track["sequence"], track["time_s"] = target_id, placement.sequence, placement.time_s
    track["on_map"], track["size"] = moved(patch_to_map, np.eye(2, 3)[None]), size
    track["rest"] = track["on_map"][..., :2]
    return track


def _view_of(texture: TissueTexture) -> PastView:
    return PastView(texture.as_frame, np.linalg.inv(texture.from_map))


def _note_view(tracks: Array, which: Array, slot: int, view: PastView) -> None:
    tracks["views"][which, slot], tracks["in_views"][which, slot] = view, tracks["pose"][which]
    tracks["view_doubt"][which, slot] = (tracks["variance"] + tracks["bias"])[which]
