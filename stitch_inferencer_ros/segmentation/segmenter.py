"""Runs a segmenter on the ROI, and maps its labels back to the frame."""

import hashlib
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Mask, size_of
from stitch_inferencer_ros.core.frames import UNLABELLED
from stitch_inferencer_ros.core.imaging import where_black
from stitch_inferencer_ros.core.views import View
from stitch_inferencer_ros.runtime.model import ImageModel
from stitch_inferencer_ros.segmentation.legend import class_map_legend, legend_with_background, make_legend, unnamed


class Segmenter:
    def __init__(self, config: Config) -> None:
        self.settings = settings = config.segmentation
        self.model = model = ImageModel(settings, config.runtime, settings.class_names)
        stated = model.metadata | ({"class_names": model.stated_names} if model.stated_names else {})
        if seen := model.class_map_classes:
            legend = class_map_legend(settings, seen, stated)
        elif model.classes == 1 or model.multi_label:
            legend = legend_with_background(settings, model.classes, stated)
        else:
            legend = make_legend(settings, model.classes, stated)
        self.class_names, self.class_colours = legend
        self.may_have_more_classes = len(self.class_colours) > len(self.class_names)
        self.backends = {"segmenter": self.model.backend}

    @cached_property
    def meanings(self) -> list[str]:
        """The classes, as a saved map names them. One without a name means the same only to the same model."""
        if not any(name == unnamed(index) for index, name in enumerate(self.class_names)):
            return list(self.class_names)
        model = self.settings.model
        if (file := Path(model).expanduser()).is_file():
            with file.open("rb") as weights:
                model = hashlib.file_digest(weights, "sha256").hexdigest()
        return [f"{name} of {model}" for name in self.class_names]

    def __call__(self, view: View) -> Mask:
        """Class indices at the frame's size, under the tools too."""
        return labels_to_frame(self.model.labels(view.roi, size_of(view.roi)), view)


def labels_to_frame(roi_labels: Mask, view: View) -> Mask:
    """Give each frame pixel the label that it lands on. `roi_labels` covers the view's ROI, at any size."""
    labels = cv2.resize(roi_labels, size_of(view.roi), interpolation=cv2.INTER_NEAREST_EXACT)
    return _in_frame(cv2.max(labels, _unknown(view)), view)


def unknown_in_frame(view: View) -> Mask:
    """`UNLABELLED` at the frame's pixels whose tissue is neither live nor remembered."""
    return _in_frame(_unknown(view), view)


def _in_frame(labels: Mask, view: View) -> Mask:
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    size = view.placement.frame_size
    return cv2.warpPerspective(labels, view.frame_to_roi, size, flags=flags, borderValue=(UNLABELLED,))


def _unknown(view: View) -> Mask:
    """`UNLABELLED` at the ROI's unknown pixels: those that are black, near an infinite age in the coarser age map."""
    near_unknown = cv2.dilate(np.isinf(view.age_s).astype(np.uint8), np.ones((3, 3), np.uint8))
    near_unknown = cv2.resize(near_unknown, size_of(view.roi), interpolation=cv2.INTER_NEAREST)
    return where_black(view.roi) * near_unknown
