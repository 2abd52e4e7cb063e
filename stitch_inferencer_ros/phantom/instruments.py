"""Two graspers that come in after the first frames and keep crossing the view."""

import math
from dataclasses import dataclass
from typing import Final

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Image, Mask, Points, Size, size_of

FIRST_INDEX: Final = 8  # no instrument shows before this frame
_ENTRY_FRAMES: Final = 18
_STEEL: Final = (176, 180, 190)
_BANDS: Final = 14  # strips that shade a cylinder


@dataclass(frozen=True)
class _Grasper:
    """Positions are (x, y), as fractions of the frame's size."""

    port: tuple[float, float]  # outside the view; the shaft pivots here
    workplace: tuple[float, float]
    shaft_colour: tuple[int, int, int]
    period_frames: float
    delay_frames: int


_GRASPERS: Final = (
    _Grasper((1.35, 1.15), (0.52, 0.42), (50, 52, 60), period_frames=84, delay_frames=0),
    _Grasper((-0.35, 1.3), (0.38, 0.5), (112, 116, 126), period_frames=113, delay_frames=8),
)


def draw_instruments(image: Image, index: float, seed: int, offset_px: Points) -> Mask:
    """Draws them in place, shifted by `offset_px` (x, y). Returns an H x W mask, 255 on every pixel they touch."""
    size = size_of(image)
    mask = np.zeros(image.shape[:2], np.uint8)
    phases = np.random.default_rng(seed).uniform(0, math.tau, (len(_GRASPERS), 3))
    for grasper, phase in zip(_GRASPERS, phases, strict=True):
        age_frames = index - FIRST_INDEX - grasper.delay_frames
        if age_frames > 0:
            port, wrist = _pose(grasper, age_frames, phase, size)
            opening = 0.2 + 0.16 * math.sin(age_frames / 7 + phase[2])
            draw_grasper(image, mask, port + offset_px, wrist + offset_px, opening, grasper.shaft_colour)
    return cv2.threshold(mask, 0, 255, cv2.THRESH_BINARY)[1]


def _pose(grasper: _Grasper, age_frames: float, phase: Points, size: Size) -> tuple[Points, Points]:
    """The port and the wrist, each as (x, y) in pixels."""
    angle = math.tau * age_frames / grasper.period_frames
    working = grasper.workplace + np.array([0.17, 0.27]) * np.sin(np.array([0.73, 1]) * angle + phase[:2])
    inserted = math.sin(math.pi / 2 * min(1.0, age_frames / _ENTRY_FRAMES))
    port = np.array(grasper.port)
    return port * size, (port + inserted * (working - port)) * size


def draw_grasper(
    image: Image, mask: Mask, port: Points, wrist: Points, opening: float, shaft_colour: tuple[int, int, int]
) -> None:
    radius = 0.045 * min(size_of(image))
    heading = math.atan2(wrist[1] - port[1], wrist[0] - port[0])
    collar = wrist - 2.6 * radius * _towards(heading)
    for side in (-1, 1):
        hinge = wrist - 0.5 * radius * _towards(heading) + side * 0.35 * radius * _towards(heading + math.pi / 2)
        tip = hinge + 4.2 * radius * _towards(heading + side * opening)
        _draw_rod(image, mask, (hinge, tip), (0.52 * radius, 0.24 * radius), _STEEL)
    _draw_rod(image, mask, (collar - radius * _towards(heading), wrist), (0.94 * radius, 0.86 * radius), _STEEL)
    _draw_rod(image, mask, (port - 4 * radius * _towards(heading), collar), (1.9 * radius, radius), shaft_colour)
    pin = np.rint((wrist - 0.7 * radius * _towards(heading)) * 16).astype(int).tolist()
    cv2.circle(image, pin, round(radius * 3.5), (84, 86, 94), cv2.FILLED, cv2.LINE_AA, shift=4)


def _draw_rod(
    image: Image, mask: Mask, ends: tuple[Points, Points], radii: tuple[float, float], colour: tuple[int, int, int]
) -> None:
    """A tapering cylinder, as ever narrower and brighter strips around its highlight."""
    along = ends[1] - ends[0]
    across = _towards(math.atan2(along[1], along[0]) + math.pi / 2)
    centres = np.array([ends[0], ends[1], ends[1], ends[0]])
    reach = np.array([radii[0], radii[1], radii[1], radii[0]])[:, None] * across
    for band in range(_BANDS):
        width = 1 - band / _BANDS
        sides = np.array([1, 1, -1, -1])[:, None] * width + 0.3 * (1 - width)
        strip = np.rint((centres + reach * sides) * 16).astype(np.int32)
        lit = np.array(colour) * (0.4 + 0.65 * math.sqrt(1 - width**2)) + 105 * (1 - width) ** 6
        cv2.fillConvexPoly(image, strip, lit.tolist(), cv2.LINE_AA, shift=4)
        if band == 0:
            cv2.fillConvexPoly(mask, strip, 255, cv2.LINE_AA, shift=4)


def _towards(angle: float) -> Points:
    return np.array([math.cos(angle), math.sin(angle)])
