"""Our tracker. The shared motion field carries each target, and deformable templates take the drift out."""

from collections import deque

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Matrix
from stitch_inferencer_ros.core.geometry import jacobian, transform, translation
from stitch_inferencer_ros.core.saved import Arrays
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.kernels.tracks import LEARNT, TRACK, boxes
from stitch_inferencer_ros.tracking.scene import Bookmark, Observation, Observations, Scene
from stitch_inferencer_ros.tracking.tissue_motion import TissueMotion
from stitch_inferencer_ros.tracking.tissue_texture import TissueTexture
from stitch_inferencer_ros.tracking.tracker import Tracker

# In square pixels of the texture.
_LEAST_VARIANCE, _RESUMED_VARIANCE = 0.09, 16.0
_SURROUNDINGS_INTERVAL = 2  # frames
_REMEMBERED_FRAMES = 90  # a target given in an older frame is searched for, around its place on the map
_LEARNT_SHAPES = {name: LEARNT[name].shape for name in LEARNT.names or ()}


class TissueTracker(Tracker):
    def __init__(self) -> None:
        self._tracks = np.zeros(0, TRACK)
        self._motions: deque[TissueMotion] = deque(maxlen=_REMEMBERED_FRAMES)
        self._texture: TissueTexture | None = None

    def update_scene(self, scene: Scene) -> list[Observations]:
        motion = self._note_motion(scene)
        if not len(self._tracks):
            return [Observations(scene.view, {})]
        texture = self._texture_of(scene)
        search, learn_surroundings = texture.search_for(self._tracks), motion.sequence % _SURROUNDINGS_INTERVAL == 0

        motion.carry(self._tracks, texture.from_map)
        search.use([texture.fine])
        missing = search.recognise()
        if missing or learn_surroundings:
            search.use([texture.fine, *texture.coarse])
        if missing:
            search.follow_neighbours()
            search.follow_surroundings()
            search.look_further()
        search.conclude(learn_surroundings)
        return [Observations(scene.view, self._observations(scene, texture))]

    def add_in_scene(self, target_id: int, box: Box, scene: Scene) -> None:
        texture = self._texture_of(scene)
        step_px = texture.step_px
        patch_to_map = scene.frame_to_map @ translation(box.x, box.y) @ np.diag([step_px, step_px, 1])
        track = _new_track(target_id, patch_to_map, (box.width / step_px, box.height / step_px), scene)
        search = texture.search_for(track)
        search.use([texture.with_memory, *texture.coarse])
        search.start()
        for motion in self._motions:
            if motion.sequence > scene.view.placement.sequence and motion.epoch == scene.view.placement.epoch:
                motion.carry(track, texture.from_map)
        self._tracks = np.concatenate([self._tracks, track])

    def remove_from_scene(self, target_id: int) -> None:
        self._tracks = self._tracks[self._tracks["id"] != target_id]

    def bookmark_in_scene(self, target_id: int) -> Bookmark:
        (track,) = self._tracks[self._tracks["id"] == target_id]
        patch_to_map = np.vstack([np.column_stack([track["on_map"]["shape"], track["on_map"]["point"]]), (0, 0, 1)])
        state = {name: np.array(track["learnt"][name]) for name in _LEARNT_SHAPES}
        return Bookmark(patch_to_map, Box(0, 0, *track["size"].tolist()), state)

    def resume_in_scene(self, target_id: int, bookmark: Bookmark, scene: Scene) -> None:
        plane_to_map, box, state = bookmark
        if not _is_ours(state):
            super().resume_in_scene(target_id, bookmark, scene)
            return
        track = _new_track(target_id, plane_to_map @ translation(box.x, box.y), box[2:], scene)
        for name, array in state.items():
            track["learnt"][name] = array
        if scene.view.motion and not scene.view.placement.join:  # followed on from a saved map's last frame
            track["sequence"] -= 1
        else:
            track["learnt"]["variance"] += _RESUMED_VARIANCE
        self._tracks = np.concatenate([self._tracks, track])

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
        tracks, learnt = self._tracks, self._tracks["learnt"]
        sigmas_px = texture.step_px * np.sqrt(_LEAST_VARIANCE + learnt["variance"] + learnt["bias"])
        columns = tracks["id"], boxes(tracks, scene.map_to_frame), tracks["found"] > 0, sigmas_px
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return {target_id: Observation(Box(*box), found, sigma_px) for target_id, box, found, sigma_px in rows}


def _new_track(target_id: int, patch_to_map: Matrix, size: tuple[float, ...], scene: Scene) -> Array:
    track = np.zeros(1, TRACK)
    track["id"], track["sequence"], track["size"] = target_id, scene.view.placement.sequence, size
    track["on_map"]["point"] = transform(patch_to_map, np.zeros(2))
    track["on_map"]["shape"] = track["rest"] = jacobian(patch_to_map, 0, 0)
    return track


def _is_ours(state: Arrays) -> bool:
    if {name: array.shape for name, array in state.items()} != _LEARNT_SHAPES:
        return False
    variances = [state["variance"], state["bias"], *state["doubt"]]
    return bool((np.linalg.det(state["to_patch"][state["known"] > 0]) > 1e-3).all() and np.min(variances) >= 0)
