"""Combines the border, the user's static mask and the instruments into one mask."""

from pathlib import Path

import cv2
import numpy as np

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Size, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import BORDER, PORT, TOOL
from stitch_inferencer_ros.core.imaging import where_equal
from stitch_inferencer_ros.core.polarity import INVERTED, covers_most
from stitch_inferencer_ros.io.images.files import read_mask
from stitch_inferencer_ros.masking.border import no_border, paper_border, robust_border
from stitch_inferencer_ros.masking.networks import MaskNetwork
from stitch_inferencer_ros.masking.steady_border import SteadyBorder

_PLAIN = {"threshold": paper_border, "none": no_border}
_PATIENCE_FRAMES = 5


class Masker:
    """For one camera. It adds no safety margin: the stitcher does, when it stores."""

    def __init__(self, config: Config, masks_given: bool = False, live: bool = False) -> None:
        """With `masks_given`, every frame brings its tool mask, and no network is loaded.

        With `live`, a mask that can be carried does not wait for its network, so it depends on the timing.
        """
        self._border = SteadyBorder(robust_border) if config.mask.border == "robust" else _PLAIN[config.mask.border]
        self._static_file = static_file = config.mask.static_file
        self._static = _painted(read_mask(Path(static_file).expanduser()), BORDER) if static_file else None
        if self._static is not None and covers_most(self._static):
            raise InputError(f"{static_file}: it marks {INVERTED}: paint the icons white on black")
        self._covered_frames: int | None = 0  # None once a given mask has left the tissue free
        self._networks: dict[int, MaskNetwork] = {}
        self.backends: dict[str, str] = {}
        for part, value in () if masks_given else (("tools", TOOL), ("port", PORT)):
            if (settings := getattr(config.mask, part)).model not in ("none", ""):
                self._networks[value] = network = MaskNetwork(part, settings, config.runtime, live)
                self.backends[f"mask.{part}"] = network.backend

    @property
    def has_cpu_networks(self) -> bool:
        return bool(self.backends) and all(backend.endswith("cpu") for backend in self.backends.values())

    @property
    def doubt(self) -> str:
        """What seems wrong with the given masks."""
        return f"every tool mask so far marks {INVERTED}" * ((self._covered_frames or 0) >= _PATIENCE_FRAMES)

    def __call__(self, image: Image, tool_mask: Mask | None = None) -> Mask:
        """A given tool mask takes the networks' place, and counts everywhere. They count only inside the border."""
        size = size_of(image)
        networks = self._networks if tool_mask is None else {}
        mask = self._border(image)
        if self._static is not None:
            _check_size(self._static_file, self._static, size)
            cv2.max(mask, self._static, mask)
        # On a GPU the networks run side by side.
        running = {value: network.start(image, mask) for value, network in networks.items()}
        for found in [_painted(finish(), value) for value, finish in running.items()]:
            cv2.max(mask, cv2.subtract(found, where_equal(mask, BORDER)), mask)
        if tool_mask is not None:
            _check_size("the tool mask", tool_mask, size)
            cv2.max(mask, _painted(tool_mask, TOOL), mask)
            if self._covered_frames is not None:
                self._covered_frames = self._covered_frames + 1 if covers_most(tool_mask) else None
        return mask


def _painted(mask: Array, value: int) -> Mask:
    """The value wherever the mask is not zero."""
    marked = mask if mask.dtype == np.uint8 else (mask != 0).view(np.uint8)
    return cv2.threshold(marked, 0, value, cv2.THRESH_BINARY)[1]


def _check_size(name: str, mask: Array, frame_size: Size) -> None:
    if mask.shape[::-1] != frame_size:
        found, wanted = (" x ".join(map(str, size)) for size in (mask.shape[::-1], frame_size))
        raise InputError(f"{name}: the mask has the wrong size: it is {found}, and the frame is {wanted}")
