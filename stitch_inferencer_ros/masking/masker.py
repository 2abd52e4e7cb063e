"""Combines the border, the user's static mask and the instruments into one mask."""

from pathlib import Path

import cv2

from stitch_inferencer_ros.arrays import Image, Mask, size_of
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.errors import InputError
from stitch_inferencer_ros.frames import BORDER, TOOL
from stitch_inferencer_ros.masking.border import no_border, paper_border, robust_border
from stitch_inferencer_ros.media.images import read_mask

_BORDERS = {"robust": robust_border, "threshold": paper_border, "none": no_border}


class Masker:
    def __init__(self, config: Config, masks_given: bool = False) -> None:
        self._border = _BORDERS[config.mask.border]
        self._static_file = config.mask.static_file
        self._static = _painted(read_mask(Path(self._static_file)), BORDER) if self._static_file else None
        self.backends: dict[str, str] = {}

    def __call__(self, image: Image, tool_mask: Mask | None = None) -> Mask:
        mask = self._border(image)
        if self._static is not None:
            cv2.max(mask, self._static, mask)
        if tool_mask is not None:
            if tool_mask.shape != mask.shape:
                raise InputError(f"the tool mask is {size_of(tool_mask)} but its frame is {size_of(image)}")
            cv2.max(mask, _painted(tool_mask, TOOL), mask)
        return mask


def _painted(mask: Mask, value: int) -> Mask:
    return cv2.threshold(mask, 0, value, cv2.THRESH_BINARY)[1]
