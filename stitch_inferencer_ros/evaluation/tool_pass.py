"""One pass of the drawn tools: two graspers come into the view, work over chosen places, and leave."""

import math
from typing import Final

import numpy as np

from stitch_inferencer_ros.core.arrays import Image, Mask, Points, Size
from stitch_inferencer_ros.core.imaging import where_nonzero
from stitch_inferencer_ros.phantom.instruments import draw_grasper

PASS_S: Final = 2.0
# Over a pass, from 0 to 1: how far the tools are in. The view is clear at both ends.
_TIMES: Final = (0.12, 0.3, 0.8, 0.95)
_INSERTED: Final = (0.0, 1.0, 1.0, 0.0)
_SHAFT_COLOURS: Final = ((50, 52, 60), (112, 116, 126))
_OVERSHOOT: Final = 0.12  # these two are fractions of the frame's shorter side
_SWAY: Final = 0.07


class ToolPass:
    def __init__(self, size: Size, aims: Points, seed: int) -> None:
        """Each tool covers one of the N x 2 `aims`, or the middle of the frame if there is none."""
        random, count, centre = np.random.default_rng(seed), len(_SHAFT_COLOURS), np.array(size) / 2
        aims = np.resize(random.permutation(aims) if len(aims) else centre, (count, 2))
        angles = random.uniform(0, math.tau) + np.arange(count) * random.uniform(0.25, 0.5) * math.tau
        # Far enough out that the jaws are hidden too.
        self._ports = centre + (np.linalg.norm(centre) + 0.25 * min(size)) * _directions(angles)
        headings = (aims - self._ports) / np.linalg.norm(aims - self._ports, axis=1, keepdims=True)
        self._wrists = aims + _OVERSHOOT * min(size) * headings
        self._sway_px = _SWAY * min(size)
        self._phases = random.uniform(0, math.tau, count)

    def draw(self, image: Image, progress: float) -> Mask:
        """Draws in place, at `progress` from 0 to 1. Returns an H x W mask, 255 on every pixel that it touched."""
        mask = np.zeros(image.shape[:2], np.uint8)
        if inserted := np.interp(progress, _TIMES, _INSERTED):
            angles = self._phases + math.tau * progress
            working = self._wrists + self._sway_px * _directions(angles)
            wrists = self._ports + math.sin(math.pi / 2 * inserted) * (working - self._ports)
            for port, wrist, angle, colour in zip(self._ports, wrists, angles, _SHAFT_COLOURS, strict=True):
                draw_grasper(image, mask, port, wrist, 0.2 + 0.16 * math.sin(2 * angle), colour)
        return where_nonzero(mask)


def _directions(angles: Points) -> Points:
    return np.column_stack([np.cos(angles), np.sin(angles)])
