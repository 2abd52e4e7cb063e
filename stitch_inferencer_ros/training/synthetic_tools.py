"""Random rigid and robotic instruments, for the many kinds that a training set lacks.

An instrument is drawn lying flat with its tip to the right, then put into a scene in perspective.
"""

import math
import string
from typing import Final

import cv2
import numpy as np
from numpy.random import Generator

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Size
from stitch_inferencer_ros.core.geometry import Rect, translation
from stitch_inferencer_ros.training.augmentation import log_uniform, rotation, smooth_noise

RADIUS: Final = 16  # the shaft's, in pixels of the drawing
_SIZE: Final = (36 * RADIUS, 10 * RADIUS)
_AXIS: Final = _SIZE[1] // 2
_SHAFT_END: Final = _SIZE[0] - 11 * RADIUS
_LETTERS: Final = list(string.ascii_letters + string.digits + "  +")


def synthetic_tool(size: Size, surroundings: Array, rng: Generator) -> tuple[Image, Mask]:
    """An instrument that reaches into an empty scene, and its opacity. It mirrors the colour of the `surroundings`."""
    drawing = _Drawing(surroundings, rng).instrument()
    layer = cv2.warpPerspective(drawing, _drawing_to_scene(size, rng), size)
    return cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), cv2.extractChannel(layer, 3)


def _drawing_to_scene(size: Size, rng: Generator) -> Matrix:
    """The shaft comes from outside the scene, and is wider there because it is nearer."""
    wrist = rng.uniform(0.08, 0.92, 2) * size
    heading = rng.uniform(0, math.tau)
    along = np.array([math.cos(heading), math.sin(heading)])
    across = np.array([-along[1], along[0]]) * rng.choice([-1, 1])
    far_radius = log_uniform(rng, 0.018, 0.11) * min(size)
    near_radius = far_radius * log_uniform(rng, 1, 2.6)
    to_edge = np.min(np.where(along > 0, wrist, size - wrist) / np.maximum(np.abs(along), 1e-6))
    length = to_edge + 3 * near_radius
    # Part of the shaft is shown, about as much as keeps the drawing's proportions.
    shown = min(_SHAFT_END, RADIUS * length / math.sqrt(far_radius * near_radius) * rng.uniform(0.8, 1.4))
    shown = max(shown, 6 * RADIUS)
    entry = wrist - length * along
    source = [(x, _AXIS + side * RADIUS) for x in (_SHAFT_END - shown, _SHAFT_END) for side in (-1, 1)]
    ends = ((entry, near_radius), (wrist, far_radius))
    target = [point + side * radius * across for point, radius in ends for side in (-1, 1)]
    return cv2.getPerspectiveTransform(np.array(source, np.float32), np.array(target, np.float32))


class _Drawing:
    def __init__(self, surroundings: Array, rng: Generator) -> None:
        self._rng = rng
        self._canvas = np.zeros((_SIZE[1], _SIZE[0], 4), np.uint8)
        self._mirrored = surroundings / max(surroundings.mean(), 1)
        self._light = log_uniform(rng, 0.5, 1.6)

    def instrument(self) -> Array:
        """RGBA."""
        rng = self._rng
        shaft = self._shaft()
        joint = translation(_SHAFT_END, _AXIS)
        kind = rng.choice(["robotic", "rigid", "rod"], p=[0.45, 0.4, 0.15])
        if kind == "robotic":
            self._robotic_head(joint)
        elif kind == "rigid":
            length = rng.uniform(0.5, 3)
            self._jaws(joint @ translation((length - 0.4) * RADIUS, 0))
            self._place(self._part(length, rng.uniform(0.65, 1)), joint, taper=rng.uniform(0.6, 1))
        rounded_shaft = shaft if kind == "rod" else shaft[:, :-RADIUS]
        self._place(rounded_shaft, translation(0, _AXIS), rounded=kind == "rod" and rng.random() < 0.7)
        return self._canvas

    def _robotic_head(self, joint: Matrix) -> None:
        """A clevis, a link that bends, and jaws that bend again."""
        rng = self._rng
        clevis, link = rng.uniform(1.2, 3), rng.uniform(1.5, 2.8)
        wrist = joint @ translation((clevis - 0.6) * RADIUS, 0) @ rotation(rng.normal(0, 0.35))
        self._jaws(wrist @ translation((link - 0.7) * RADIUS, 0) @ rotation(rng.normal(0, 0.3)))
        self._place(self._part(link, rng.uniform(0.65, 0.95)), wrist, taper=rng.uniform(0.7, 1), rounded=True)
        self._place(self._part(clevis, 1), joint, taper=rng.uniform(0.75, 1), rounded=True)

    def _jaws(self, hinge: Matrix) -> None:
        rng = self._rng
        length, radius, taper = rng.uniform(2, 5.5), rng.uniform(0.25, 0.55), rng.uniform(0.25, 1)
        opening = max(0.0, rng.uniform(-0.3, 0.6))
        for side in (-1, 1) if rng.random() < 0.85 else (0,):
            pose = hinge @ translation(0, side * 0.2 * RADIUS) @ rotation(side * opening)
            self._place(self._part(length, radius), pose, taper, rounded=True)

    def _shaft(self) -> Image:
        rng = self._rng
        length = _SHAFT_END / RADIUS + 1
        kind = rng.choice(["dark", "grey", "steel", "white", "coloured"], p=[0.34, 0.26, 0.18, 0.16, 0.06])
        grey = {"dark": (12, 60), "grey": (60, 160), "steel": (80, 200), "white": (170, 255), "coloured": (70, 170)}
        colour = rng.uniform(*grey[kind]) * self._tint()
        if kind == "coloured":
            colour *= np.array([rng.uniform(0.3, 0.8), rng.uniform(0.7, 1.2), rng.uniform(0.7, 1.4)])
        shaft = self._cylinder(length, 1, colour, polish=rng.uniform(0.3, 0.9) if kind == "steel" else 0.1)
        for _ in range(rng.integers(3)):  # sleeves and marker rings
            band = self._cylinder(log_uniform(rng, 0.15, 4), 1, rng.uniform(15, 240) * self._tint(), polish=0.3)
            end = shaft.shape[1] - RADIUS - int(max(0, rng.uniform(-3, 8)) * RADIUS)
            shaft[:, end - band.shape[1] : end] = band
        if rng.random() < 0.45:
            text = "".join(rng.choice(_LETTERS, rng.integers(4, 15)))
            ink = self._light * (rng.uniform(130, 255) if colour.mean() < 130 else rng.uniform(10, 90))
            start = (int(_SHAFT_END - rng.uniform(5, 16) * RADIUS), int(rng.uniform(0.7, 2) * RADIUS))
            font, scale, stroke = int(rng.integers(5)), rng.uniform(0.4, 0.9), int(rng.integers(1, 3))
            cv2.putText(shaft, text, start, font, scale, (ink,) * 3, stroke, cv2.LINE_AA)
        return shaft

    def _part(self, length: float, radius: float) -> Image:
        """Steel, or an insulator from white to amber, with pins, slots, cables and glints."""
        rng = self._rng
        tint = self._tint()
        if rng.random() < 0.2:
            colour = rng.uniform(170, 255) * (1 - rng.random() * np.array([0, rng.uniform(0.1, 0.3), 0.7]))
            part = self._cylinder(length, radius, colour, polish=0.15)
        else:
            part = self._cylinder(length, radius, rng.uniform(55, 210) * tint, polish=rng.uniform(0.3, 1))
        extent = np.array(part.shape[1::-1])
        for _ in range(rng.integers(2, 5 + int(9 * length * radius))):
            centre = rng.random(2) * extent
            shade = (self._light * (10 + 300 * rng.random() ** 2) * tint).tolist()
            if rng.random() < 0.3:
                pin_radius, stroke = int(rng.uniform(0.1, 0.55) * radius * RADIUS), int(rng.choice([-1, 1, 2]))
                cv2.circle(part, centre.astype(int).tolist(), pin_radius, shade, stroke, cv2.LINE_AA)
            else:
                reach = rng.normal(0, (0.6, 0.06) if rng.random() < 0.7 else (0.06, 0.3)) * RADIUS
                start, end = np.array([centre - reach, centre + reach], int).tolist()
                cv2.line(part, start, end, shade, int(rng.integers(1, 4)), cv2.LINE_AA)
        return part

    def _tint(self) -> Array:
        """Near grey: a little of the tissue's colour, or of the bluish light."""
        rng = self._rng
        blue = rng.uniform(-0.04, 0.16) * np.array([-1, 0, 1])
        return 1 + rng.uniform(0, 0.75) ** 2 * (self._mirrored - 1) + blue + rng.normal(0, 0.02, 3)

    def _cylinder(self, length: float, radius: float, colour: Array, polish: float) -> Image:
        """Lengths are in shaft radii. A polished one shows streaks, and the tissue along its sides."""
        rng = self._rng
        size = (max(2, round(length * RADIUS)), 2 * round(radius * RADIUS))
        across = np.linspace(-1, 1, size[1])[:, None]
        roundness = rng.uniform(0.1, 0.75)
        shading = 1 - roundness + roundness * np.sqrt(1 - across**2) + rng.uniform(-0.25, 0.25) * across
        sides = np.abs(across) ** 3 * rng.uniform(0, 0.35 + 0.5 * polish)
        highlight = np.exp(-(((across - rng.uniform(-0.5, 0.5)) / log_uniform(rng, 0.05, 0.5)) ** 2))
        profile = colour * shading * (1 + sides * (self._mirrored - 1)) + 190 * rng.random() ** 2.5 * highlight
        streaks = smooth_noise(size, (2 + int(length * rng.uniform(0.1, 2)), int(rng.integers(3, 12))), rng)
        grain = smooth_noise(size, (size[0] // 2, size[1] // 2), rng)
        texture = 1 + 1.4 * polish * (streaks - 0.5) + 0.4 * rng.random() ** 2 * (grain - 0.5)
        smooth = cv2.resize((self._light * profile[:, None]).astype(np.float32), size, interpolation=cv2.INTER_NEAREST)
        return cv2.multiply(smooth, cv2.merge([texture] * 3), dtype=cv2.CV_8U)

    def _place(self, part: Image, pose: Matrix, taper: float = 1.0, rounded: bool = False) -> None:
        """`pose` puts the middle of the part's left end."""
        height, length = part.shape[:2]
        along, across = np.arange(length), np.abs(np.arange(height) - (height - 1) / 2)[:, None]
        radius = height / 2 * np.linspace(1, taper, length)
        if rounded:
            radius *= np.sqrt(1 - np.clip((along - length) / radius[-1] + 1, 0, 1) ** 2)
        opaque = cv2.cvtColor(part, cv2.COLOR_RGB2RGBA) * (across <= radius)[..., None]
        part_to_canvas = pose @ translation(0, -height // 2)
        area = Rect.of((length, height)).through(part_to_canvas) & Rect.of(_SIZE)
        if not area.empty:
            part_to_area = translation(-area.left, -area.top) @ part_to_canvas
            layer = cv2.warpAffine(opaque, part_to_area[:2], area.size, flags=cv2.INTER_NEAREST)
            cv2.copyTo(layer, cv2.extractChannel(layer, 3), self._canvas[area.slices])
