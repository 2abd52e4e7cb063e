"""An endless procedural texture of organs and vessels. Tiles are generated independently, and never repeat."""

import itertools
import math
from functools import lru_cache
from typing import Final

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Points, Size
from stitch_inferencer_ros.core.geometry import Rect

CLASS_NAMES: Final = ("background", "liver", "fat", "bowel", "gallbladder", "instrument")
INSTRUMENT: Final = CLASS_NAMES.index("instrument")
ORGAN_COLOURS: Final = np.array([[168, 66, 62], [244, 186, 100], [240, 146, 144], [176, 168, 138]], np.float32)

_TILE_PX: Final = 256
_PAD_PX: Final = 8  # rendered and then cropped, so that filters leave no seams
_ORGAN_PX: Final = 240  # these two are for a frame of 480 rows
_VESSEL_CELL_PX: Final = 105
_BLOOD_FLUSH: Final = np.array([0.0, 0.11, 0.1], np.float32)
_VESSEL_TRANSMISSION: Final = np.array([0.8, 0.4, 0.46], np.float32)


class Tissue:
    def __init__(self, seed: int, scale: float) -> None:
        """`scale` enlarges the anatomy; 1 suits a frame of 480 rows."""
        self._seed = seed
        self._scale = scale
        # Bounded, so that a long pan takes constant memory.
        self._tile = lru_cache(maxsize=math.ceil(48 * max(1.0, scale) ** 2))(self._make_tile)
        self._mosaic = lru_cache(maxsize=2)(self._join_tiles)

    def sample(self, positions: Points) -> tuple[Image, Mask]:
        """The colour and the class at H x W x 2 float32 positions."""
        rim = np.concatenate([positions[0], positions[-1], positions[:, 0], positions[:, -1]])
        left, top, right, bottom = (edge // _TILE_PX for edge in Rect.around(rim).grown(2))
        colours, labels = self._mosaic(Rect(left, top, right + 1, bottom + 1))
        local = cv2.subtract(positions, np.array([[left], [top], [0.0], [0.0]]) * _TILE_PX)
        no_second_map = np.empty(0)
        return (
            cv2.remap(colours, local, no_second_map, cv2.INTER_LINEAR),
            cv2.remap(labels, local, no_second_map, cv2.INTER_NEAREST),
        )

    def _join_tiles(self, tiles: Rect) -> tuple[Image, Mask]:
        columns, rows = range(tiles.left, tiles.right), range(tiles.top, tiles.bottom)
        joined = np.vstack([np.hstack([self._tile(column, row) for column in columns]) for row in rows])
        return cv2.cvtColor(joined, cv2.COLOR_RGBA2RGB), joined[..., 3].copy()

    def _make_tile(self, column: int, row: int) -> Array:
        """RGB, with the class as a fourth channel."""
        area = Rect.of((_TILE_PX, _TILE_PX)).moved(column * _TILE_PX, row * _TILE_PX).grown(_PAD_PX)
        organ, depth_inside = self._organs(area)
        lumps = self._fractal(area, 52, layer=4)
        lobules = np.abs(self._noise(area, 13, layer=6)) * np.array([0.1, 1, 0.25, 0.1], np.float32)[organ]
        grain = self._noise(area, 6, layer=7) + self._noise(area, 3, layer=8)
        dome = 1 - np.exp(-depth_inside / 22)
        vessels = self._vessels(area) * dome

        height = cv2.GaussianBlur(20 * dome + 13 * lumps + 4.5 * lobules + 0.45 * grain + vessels, (0, 0), 1.0)
        down, across = np.gradient(height * self._scale)
        facing = np.tanh(0.6 * across + 0.8 * down)  # lit from the upper left
        shade = (0.5 + 0.46 * dome) * (1 + 0.34 * facing + 0.08 * lumps + 0.07 * grain)
        flush = 1 + (self._fractal(area, 30, layer=9) + 1.2 * (dome - 1))[..., None] * _BLOOD_FLUSH
        pigment = cv2.GaussianBlur(ORGAN_COLOURS[organ], (0, 0), 1.0) * flush
        pigment *= 1 - vessels[..., None] * (1 - _VESSEL_TRANSMISSION)
        sheen = 120 * np.exp(-((across - 0.25) ** 2 + (down - 0.4) ** 2) / 0.006) * dome**4
        colours = np.clip(pigment * shade[..., None] + sheen[..., None], 0, 255)
        return np.dstack([colours, organ + 1]).astype(np.uint8)[_PAD_PX:-_PAD_PX, _PAD_PX:-_PAD_PX]

    def _organs(self, area: Rect) -> tuple[Array, Array]:
        """Each pixel's organ, and its rough distance from that organ's edge: soft Voronoi cells of a jittered grid."""
        side_px = _ORGAN_PX * self._scale
        rows, columns = np.ogrid[area.slices]
        x = (columns / side_px).astype(np.float32) + 0.42 * self._fractal(area, 150, layer=0)
        y = (rows / side_px).astype(np.float32) + 0.42 * self._fractal(area, 150, layer=1)
        organ = np.zeros(x.shape, np.uint8)
        strongest, total = np.zeros_like(x), np.zeros_like(x)
        cells = Rect.around(np.array([[x.min(), y.min()], [x.max(), y.max()]])).grown(1)
        for i, j in itertools.product(range(cells.left, cells.right), range(cells.top, cells.bottom)):
            jitter_x, jitter_y = (0.25 * self._hash(np.array([i]), np.array([j]), np.array([2, 3]))).tolist()
            pull = np.exp(-12 * np.sqrt((x - (i + jitter_x)) ** 2 + (y - (j + jitter_y)) ** 2))
            organ[pull > strongest] = (i + 2 * j + self._seed) % len(ORGAN_COLOURS)
            strongest = np.maximum(strongest, pull)
            total += pull
        lead = np.log(strongest / np.maximum(total - strongest, 1e-5 * strongest))
        return organ, np.maximum(lead, 0) * _ORGAN_PX / 24

    def _vessels(self, area: Rect) -> Array:
        """How much of each pixel a vessel covers, from 0 to 1."""
        fine = 2  # drawn enlarged, since capillaries are thinner than a pixel
        drawing = np.zeros((area.size[1] * fine, area.size[0] * fine), np.uint8)
        cells = Rect.around(area.corners / (_VESSEL_CELL_PX * self._scale)).grown(2)
        for i, j in itertools.product(range(cells.left, cells.right), range(cells.top, cells.bottom)):
            for width, course in _vessel_tree(self._seed, i, j):
                points = np.rint((course * self._scale - area[:2]) * fine * 16).astype(np.int32)
                thickness = max(1, round(width * self._scale * fine))
                cv2.polylines(drawing, [points], False, min(255, 120 + 45 * width), thickness, cv2.LINE_AA, shift=4)
        reduced = cv2.resize(drawing, area.size, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(reduced.astype(np.float32) / 255, (0, 0), 0.7)

    def _fractal(self, area: Rect, wavelength_px: float, layer: int) -> Array:
        return self._noise(area, wavelength_px, layer) + 0.22 * self._noise(area, wavelength_px / 3, layer + 100)

    def _noise(self, area: Rect, wavelength_px: float, layer: int) -> Array:
        """Smooth noise of about -1 to 1, which depends on the position alone."""
        step = max(2, round(wavelength_px * self._scale))
        columns = np.arange(area.left // step - 2, area.right // step + 3)
        rows = np.arange(area.top // step - 2, area.bottom // step + 3)
        lattice = self._hash(columns[None, :], rows[:, None], np.array([layer]))
        along_rows = _spline(lattice.T, np.arange(area.left, area.right) / step - columns[0])
        return _spline(along_rows.T, np.arange(area.top, area.bottom) / step - rows[0])

    def _hash(self, columns: Array, rows: Array, layers: Array) -> Array:
        """A number from -1 to 1 for each lattice point."""
        bits = (columns * 0x1F123BB5 + rows * 0x2C1B3C6D5 + layers * 0x297A2D39A7).astype(np.uint64)
        bits += np.uint64(self._seed * 0x9E3779B97F4A7C15 % 2**64)
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(factor)
        return (bits >> np.uint64(40)).astype(np.float32) / 2**23 - 1


@lru_cache(maxsize=1024)
def _vessel_tree(seed: int, column: int, row: int) -> list[tuple[float, Points]]:
    """The width and the N x 2 polyline of each branch, at scale 1, so that all frame sizes share it."""
    random = np.random.default_rng([seed, column % 2**32, row % 2**32])
    root = (np.array([column, row]) + random.uniform(-0.5, 0.5, 2)) * _VESSEL_CELL_PX
    buds = [(root, random.uniform(0, math.tau), random.uniform(1.8, 3.6))]
    branches = []
    while buds:
        start, heading, width = buds.pop()
        headings = heading + np.cumsum(random.normal(0, 0.26, 8))
        steps = random.uniform(3.5, 6.5) * np.column_stack([np.cos(headings), np.sin(headings)])
        course = np.vstack([start, start + np.cumsum(steps, axis=0)])
        branches.append((width, course))
        if width > 0.9:
            turn = math.copysign(random.uniform(0.6, 1.1), random.normal())
            buds += [(course[-1], headings[-1], 0.7 * width), (course[-3], headings[-3] + turn, 0.5 * width)]
    return branches


def _spline(knots: Array, positions: Array) -> Array:
    """Interpolates the rows of `knots` with cubic B-splines, whose smooth slope hides the lattice under shading."""
    nearest = positions.astype(int) + np.arange(-1, 3)[:, None]
    distance = np.abs(positions - nearest).astype(np.float32)
    weights = ((2 - distance) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 4.5
    return np.einsum("kp,kpc->pc", weights, np.ascontiguousarray(knots)[nearest])


@lru_cache(maxsize=8)
def shared_tissue(seed: int, frame_size: Size) -> Tissue:
    """Making tiles is the slow part, so phantoms of the same tissue share them."""
    return Tissue(seed, min(frame_size) / 480)
