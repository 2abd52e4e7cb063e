"""Names for the arrays that travel between stages. Each name stands for a shape and a convention.

Arrays are indexed [row, column]; points and sizes put x first. x runs right and y down, from the centre of the top left
pixel, so an image covers -0.5 to width - 0.5. Matrices compose from the right: `a_to_c = b_to_c @ a_to_b`.
"""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]  # any other shape, which is stated where it is used
Image: TypeAlias = Array  # H x W x 3, uint8, RGB
Mask: TypeAlias = Array  # H x W, uint8: non-zero for set, the values of `frames`, or class indices
Points: TypeAlias = Array  # ... x 2, (x, y) in pixels; float32 where OpenCV samples at them
Matrix: TypeAlias = Array  # 3 x 3, float64, a homography named a_to_b: (x, y, 1) in b ~ a_to_b @ (x, y, 1) in a
Size: TypeAlias = tuple[int, int]  # (width, height)


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def capped(size: Size, max_side_px: int) -> Size:
    """The size, reduced if need be so that its longer side fits."""
    factor = min(1.0, max_side_px / max(size))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def about_equal(one: Size, other: Size) -> bool:
    """Whether two sizes are one resolution. Exported frames often differ by a pixel or two."""
    return max(abs(a - b) for a, b in zip(one, other, strict=True)) <= 2
