"""Names for the arrays that travel between stages. Each name stands for a convention."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = Array  # H x W x 3, uint8, RGB
Mask: TypeAlias = Array  # H x W, uint8
Points: TypeAlias = Array  # ... x 2, (x, y), pixel centres on integers
Matrix: TypeAlias = Array  # 3 x 3, float64, acts on column vectors, named a_to_b
Size: TypeAlias = tuple[int, int]  # (width, height)


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def capped(size: Size, max_side_px: int) -> Size:
    """The size, reduced if need be so that its longer side fits."""
    factor = min(1.0, max_side_px / max(size))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def about_equal(one: Size, other: Size) -> bool:
    """Exported frames often differ by a pixel or two, which is no change of resolution."""
    return max(abs(a - b) for a, b in zip(one, other, strict=True)) <= 2
