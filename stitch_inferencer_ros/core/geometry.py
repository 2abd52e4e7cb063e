"""Homographies and rectangles, in the conventions of `arrays`."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask, Matrix, Points, Size


def translation(x: float, y: float) -> Matrix:
    """Adds (x, y) to a point."""
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def resizing(source: Size, target: Size) -> Matrix:
    """`source_to_target` for `cv2.resize`: the images' outer edges coincide, not their first pixels' centres."""
    x, y = target[0] / source[0], target[1] / source[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def unknown_matrix() -> Matrix:
    """All NaN, as for a lost frame."""
    return np.full((3, 3), np.nan)


def transform(a_to_b: Matrix, points: Points) -> Points:
    """From ... x 2 in a to ... x 2 in b, as float64. A point on the horizon comes out infinite or NaN."""
    with np.errstate(all="ignore"):
        projected = np.asarray(points, float) @ a_to_b[:, :2].T + a_to_b[:, 2]
        return projected[..., :2] / projected[..., 2:]


def length(vectors: Points) -> Array:
    """Of ... x 2. `np.hypot` is slower, and `cv2.magnitude` rounds by where an array lies in memory."""
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)


def landed(a_to_b: Matrix, points: Iterable[Sequence[float]]) -> list[tuple[float, float]]:
    """`transform` for a few points. In plain floats, which beat NumPy at this size."""
    (a, b, c), (d, e, f), (g, h, i) = a_to_b.tolist()
    return [((a * x + b * y + c) / (w := g * x + h * y + i or math.nan), (d * x + e * y + f) / w) for x, y in points]


def corner_moves_px(one: Matrix, other: Matrix, size: Size) -> list[float]:
    """How far apart two homographies put each corner of an image."""
    corners = Rect.of(size).vertices
    return list(map(math.dist, landed(one, corners), landed(other, corners)))


def centre_of(size: Size) -> Points:
    """The (x, y) of an image's centre, of shape 2. It lies between pixels along an even side."""
    return np.array([(size[0] - 1) / 2, (size[1] - 1) / 2])


def corners_of(size: Size) -> Points:
    """4 x 2: the corner pixels' centres, clockwise from the top left."""
    return Rect.of(size).corners


def local_scale(a_to_b: Matrix, point: Sequence[float]) -> float:
    """Pixels of b per pixel of a, at (x, y) in a: the root of the change in area."""
    (a, b), (c, d) = jacobian(a_to_b, *point)
    return math.sqrt(abs(a * d - b * c))


def jacobian(a_to_b: Matrix, x: float, y: float) -> list[list[float]]:
    """2 x 2: the derivative of (x, y) in b by (x, y) in a."""
    *rows, (g, h, i) = a_to_b.tolist()
    depth = g * x + h * y + i or math.nan
    derivatives = []
    for a, b, c in rows:
        landed = (a * x + b * y + c) / depth
        derivatives.append([(a - landed * g) / depth, (b - landed * h) / depth])
    return derivatives


def is_distorted(a_to_b: Matrix, size: Size, max_rotation_deg: float = 15) -> bool:
    """Whether an image of this size is turned too far, sheared by over 15 degrees, or scaled by over 2 either way.

    One that is mirrored, reaches the horizon, or is not finite is distorted too.
    """
    x, y = (size[0] - 1) / 2, (size[1] - 1) / 2
    (a, b), (c, d) = jacobian(a_to_b, x, y)
    rotation_deg = math.degrees(math.atan2(c - b, a + d))
    shear_deg = math.degrees(math.atan2(a * b + c * d, a * d - b * c))  # beyond 90 when mirrored
    # Perspective scales the corners by 1 / (1 +- tilt).
    g, h, i = a_to_b[2].tolist()
    tilt = (abs(g * x) + abs(h * y)) / (abs(g * x + h * y + i) or math.nan)
    scales_fit = all((1 + tilt) / 2 <= scale <= 2 * (1 - tilt) for scale in (math.hypot(a, c), math.hypot(b, d)))
    return not (scales_fit and abs(rotation_deg) <= max_rotation_deg and abs(shear_deg) <= 15)


def normalised(a_to_b: Matrix) -> Matrix:
    """The same homography with 1 as its last entry."""
    return a_to_b / (a_to_b[2, 2] or 1.0)


class Rect(NamedTuple):
    """A rectangle of whole pixels. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, size: Size) -> "Rect":
        return cls(0, 0, *size)

    @classmethod
    def around(cls, points: Points | Sequence[Sequence[float]]) -> "Rect":
        """The smallest that covers N x 2 finite points."""
        xs, ys = points.T.tolist() if isinstance(points, np.ndarray) else zip(*points, strict=True)
        return cls(
            math.floor(min(xs) + 0.5), math.floor(min(ys) + 0.5), math.ceil(max(xs) + 0.5), math.ceil(max(ys) + 0.5)
        )

    @classmethod
    def bounding(cls, mask: Mask) -> "Rect":
        """Around the set pixels; `empty` without any."""
        x, y, width, height = cv2.boundingRect(mask)
        return cls(x, y, x + width, y + height)

    @property
    def size(self) -> Size:
        return self.right - self.left, self.bottom - self.top

    @property
    def empty(self) -> bool:
        return min(self.size) <= 0

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def vertices(self) -> list[tuple[int, int]]:
        """The corner pixels, clockwise from the top left."""
        left, top, right, bottom = self.left, self.top, self.right - 1, self.bottom - 1
        return [(left, top), (right, top), (right, bottom), (left, bottom)]

    @property
    def corners(self) -> Points:
        """The same, as 4 x 2."""
        return np.array(self.vertices, float)

    def through(self, a_to_b: Matrix) -> "Rect":
        """Around its place in b."""
        return Rect.around(landed(a_to_b, self.vertices))

    def grown(self, margin: int) -> "Rect":
        return Rect(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def moved(self, x: int, y: int) -> "Rect":
        return Rect(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def __and__(self, other: "Rect") -> "Rect":
        """The intersection, which may be `empty`."""
        return Rect(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def __or__(self, other: "Rect") -> "Rect":
        """The bounding box of both."""
        return Rect(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))
