"""The remembered labels around the frame, where they move with the tissue and take in the model's answers."""

from collections.abc import Sequence

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Matrix, Points, Size, capped, size_of
from stitch_inferencer_ros.core.geometry import Rect, centre_of, local_scale, resizing, transform, translation
from stitch_inferencer_ros.core.imaging import sampled
from stitch_inferencer_ros.core.motion import Motion
from stitch_inferencer_ros.core.views import Placement
from stitch_inferencer_ros.rendering.mesh import CELL_PX, Mesh, nodes, projected
from stitch_inferencer_ros.segmentation.patches import FULL_LEAD, Patch, drawn, trimmed

FRAME_SIDE_CELLS = 512
_MARGIN = 0.4  # this and the next are shares of the frame's shorter side
_REACH = 0.25  # how far beyond the frame its motion is carried
_MAX_ZOOM = 1.5
_MAX_STRAIN = 0.3


class Sheet:
    """The tissue that is now at `p` is kept at `p + shift(p)`, so that its labels are not resampled as it moves."""

    def __init__(self, placement: Placement, patches: Sequence[Patch]) -> None:
        """Upright around this frame, with the labels that the patches have there."""
        frame = capped(placement.frame_size, FRAME_SIDE_CELLS)
        margin = max(4, round(_MARGIN * min(frame)))
        frame_to_sheet = translation(margin, margin) @ resizing(placement.frame_size, frame)
        self.size = Rect.of(frame).grown(margin).size
        self.map_to_sheet = frame_to_sheet @ np.linalg.inv(placement.frame_to_map)
        self._scale = max(frame) / max(placement.frame_size)
        self._cells = drawn(patches, self.map_to_sheet, self.size)
        self._shift = np.zeros_like(nodes(self.size))

    def suits(self, placement: Placement) -> bool:
        """Whether the frame lies on it at about its resolution, and the tissue has not been stretched too far."""
        frame_to_sheet = self.map_to_sheet @ placement.frame_to_map
        corners = transform(frame_to_sheet, Rect.of(placement.frame_size).corners)
        zoom = local_scale(frame_to_sheet, centre_of(placement.frame_size).tolist()) / self._scale
        strain = max(np.abs(np.diff(self._shift, axis=axis)).max() for axis in (0, 1)) / CELL_PX
        fits = ((corners >= 0) & (corners < self.size)).all()
        return bool(fits and 1 / _MAX_ZOOM < zoom < _MAX_ZOOM and strain < _MAX_STRAIN)

    def move_with(self, motion: Motion) -> None:
        before = self._before(motion, nodes(self.size))
        self._shift = self._kept_at(before) - nodes(self.size)

    def learn(self, votes: Array, map_to_votes: Matrix, since: Sequence[Motion]) -> None:
        """`votes` is H x W x 3, float32: a class, its confidence, and the share of a cell's lead that it replaces.

        The tissue has moved `since`. A class loses its lead to votes for any other, and gives way once that is spent.
        So a cell costs the same for any number of classes.
        """
        sheet_to_votes = map_to_votes @ np.linalg.inv(self.map_to_sheet)
        covered = Rect.of(size_of(votes)).through(np.linalg.inv(sheet_to_votes))
        rect = covered.grown(CELL_PX + int(np.abs(self._shift).max())) & Rect.of(self.size)
        if rect.empty:
            return
        positions = kept_at = nodes(rect.size) + np.array(rect[:2], np.float32)
        for _ in range(4):  # the inverse of `_kept_at`, by fixed-point iteration
            positions = positions + kept_at - self._kept_at(positions)
        for motion in reversed(since):
            positions = self._before(motion, positions)
        in_votes = Mesh(rect.size, projected(sheet_to_votes, positions)).every(1)
        voted, confidence, rate = cv2.split(sampled(votes, in_votes, cv2.INTER_NEAREST))
        labels, leads = cv2.split(self._cells[rect.slices])
        push = FULL_LEAD * confidence * rate
        left = leads * (1 - rate) + np.where(labels == voted, push, -push)
        labels = np.where(left < 0, voted.astype(np.uint16), labels)
        self._cells[rect.slices] = cv2.merge([labels, np.ceil(np.abs(left)).clip(0, FULL_LEAD).astype(np.uint16)])

    def shown(self, image_to_map: Matrix, size: Size) -> Array:
        """The cells as an image of this size would show them."""
        kept_at = self._kept_at(projected(self.map_to_sheet @ image_to_map, nodes(size)))
        return sampled(self._cells, Mesh(size, kept_at).every(1), cv2.INTER_NEAREST)

    def at_rest(self) -> list[Patch]:
        return trimmed(self.shown(np.linalg.inv(self.map_to_sheet), self.size), self.map_to_sheet)

    def _kept_at(self, positions: Points) -> Points:
        return positions + sampled(self._shift, (positions + 0.5) / CELL_PX + 0.5, borderMode=cv2.BORDER_REPLICATE)

    def _before(self, motion: Motion, positions: Points) -> Points:
        """Where the tissue at these positions lay before the motion."""
        in_frame = projected(np.linalg.inv(self.map_to_sheet @ motion.frame_to_map), positions)
        outside_px = np.maximum(-in_frame, in_frame - np.array(motion.frame_size, np.float32)).max(
            axis=2, keepdims=True
        )
        share = np.clip(1 - outside_px / (_REACH * min(motion.frame_size)), 0, 1)
        return positions + share * motion.at(motion.steps_back(self.map_to_sheet), in_frame)
