"""What a model said of one frame, and how much that counts."""

from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Size, capped, size_of
from stitch_inferencer_ros.core.frames import BORDER, TISSUE
from stitch_inferencer_ros.core.geometry import resizing
from stitch_inferencer_ros.core.imaging import dilated, mask_at, where_black, where_equal
from stitch_inferencer_ros.core.views import Framing, Placement, Status, View
from stitch_inferencer_ros.kernels.spread import spread
from stitch_inferencer_ros.segmentation.segmenter import Segmenter, unknown_in_frame
from stitch_inferencer_ros.segmentation.sheet import FRAME_SIDE_CELLS

_REMEMBERED = 0.25  # the weight of tissue that the model saw from memory or blurred; live tissue has 1
_NEIGHBOURHOOD = 0.04  # of a picture's longer side
_PATCHING_SIDE_PX, _GROWN_AND_SHRUNK_PX = 160, (8, 4)
# Doubt must fall by this share and by this much. A sure model doubts only its outlines, and so would favour the wide
# view for making small things vanish.
_CLEARLY_LESS, _LEAST_GAIN = 0.2, 0.05
_TRIAL_EVERY, _TRIAL_FADE = 8, 0.7


class Answer(NamedTuple):
    """The three arrays have one size."""

    placement: Placement
    frame_to_answer: Matrix
    labels: Mask
    confidence: Array  # float32, from 0 to 1
    weight: Array  # float32, from 0 to 1: how well the picture showed the tissue
    doubt: float  # 1 - confidence, over the live tissue

    def in_frame(self, view: View) -> Mask:
        """Its labels alone, for its own frame."""
        flags, size = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, self.placement.frame_size
        labels = cv2.warpPerspective(
            self.labels, self.frame_to_answer, size, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        return cv2.max(labels, unknown_in_frame(view))


class ViewChooser:
    """Shows a model the frame as the camera framed it, or the wide view while it is clearly surer of that.

    A model is at its best on the framing that it was trained on, which for a narrow view is a wider one. Now and then
    it sees both of one frame, so that the choice follows the scope.
    """

    def __init__(self) -> None:
        self._doubts = np.zeros(2)  # of the near view and the wide one, over the latest trials
        self._turn, self._epoch = 0, -1

    def ask(self, segmenter: Segmenter, view: View) -> Answer:
        if view.wide is None:
            return _asked(segmenter, view, Framing(view.roi, view.frame_to_roi))
        if view.placement.epoch != self._epoch:
            self._turn, self._epoch = 0, view.placement.epoch
        is_trial, self._turn = self._turn % _TRIAL_EVERY == 0, self._turn + 1
        if not is_trial:
            return _asked(segmenter, view, view.wide if self._prefers_wide else _as_framed(view))
        near, wide = (_asked(segmenter, view, framing) for framing in (_as_framed(view), view.wide))
        kept = _TRIAL_FADE if self._turn > 1 else 0
        self._doubts = kept * self._doubts + (1 - kept) * np.array([near.doubt, wide.doubt])
        return wide if self._prefers_wide else near

    @property
    def _prefers_wide(self) -> bool:
        near, wide = self._doubts
        return bool(near - wide > max(_CLEARLY_LESS * near, _LEAST_GAIN))


def answer_on_roi(view: View, roi_labels: Mask) -> Answer:
    """`roi_labels` covers the view's ROI, at any size."""
    framing = Framing(view.roi, view.frame_to_roi)
    labels = cv2.resize(roi_labels, _answer_size(view, framing), interpolation=cv2.INTER_NEAREST_EXACT)
    return _answer(view, framing, labels, None)


def _asked(segmenter: Segmenter, view: View, framing: Framing) -> Answer:
    image = _patched(framing.image) if framing is view.wide else framing.image
    return _answer(view, framing, *segmenter.model.labels_and_confidence(image, _answer_size(view, framing)))


def _patched(image: Image) -> Image:
    """With the tissue's colours carried into small holes and a little beyond its edge, for the model's eyes only.

    A model takes black for the background, and the tissue beside it too.
    """
    size, black = capped(size_of(image), _PATCHING_SIDE_PX), where_black(image)
    known = mask_at(~black, size)
    weight = known / np.float32(255)
    colours = spread(cv2.resize(image, size) * weight[..., None], weight, 1e-3)
    grown, shrunk = (cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * px + 1,) * 2) for px in _GROWN_AND_SHRUNK_PX)
    near_tissue = cv2.erode(cv2.dilate(known, grown), shrunk, borderValue=(0,))
    colours = cv2.resize(cv2.convertScaleAbs(colours), size_of(image))
    # The pixels at the edge of the memory are partly black.
    return cv2.copyTo(colours, cv2.copyTo(dilated(black, 1), mask_at(near_tissue, size_of(image))), image.copy())


def _answer_size(view: View, framing: Framing) -> Size:
    """The picture's, reduced as the frame is on a sheet."""
    size = size_of(framing.image)
    return capped(size, FRAME_SIDE_CELLS * max(size) // max(view.placement.frame_size))


def _answer(view: View, framing: Framing, labels: Mask, confidence: Array | None) -> Answer:
    size = size_of(labels)
    frame_to_answer = resizing(size_of(framing.image), size) @ framing.frame_to_image
    window = (2 * round(_NEIGHBOURHOOD * max(size) / 2) + 1,) * 2
    if confidence is None:  # a model that is unsure breaks the tissue into specks
        outlines = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
        confidence = np.maximum(1 - cv2.blur(outlines.astype(np.float32), window) * window[0] / 4, 0)
    live = cv2.warpPerspective(where_equal(view.mask, TISSUE), frame_to_answer, size, flags=cv2.INTER_NEAREST)
    shown = live | ~where_black(cv2.resize(framing.image, size, interpolation=cv2.INTER_NEAREST_EXACT))
    inside = cv2.blur(shown, window) / np.float32(255)  # next to black, a model has less to go by
    sharp = (live > 0) & (view.placement.status is not Status.BLURRED)
    weight = np.where(sharp, np.float32(1), np.float32(_REMEMBERED)) * inside**2 * (shown > 0)
    return Answer(view.placement, frame_to_answer, labels, confidence, weight, 1 - cv2.mean(confidence, live)[0])


def _as_framed(view: View) -> Framing:
    """The tool-free frame, in its own black border."""
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    image = cv2.warpAffine(view.roi, view.frame_to_roi[:2], view.placement.frame_size, flags=flags)
    return Framing(cv2.copyTo(image, ~where_equal(view.mask, BORDER)), np.eye(3))
