"""The few operations that touch the canvas's pixels, and their OpenCV form."""

from typing import Any, Protocol, TypeAlias

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Size
from stitch_inferencer_ros.core.geometry import Rect
from stitch_inferencer_ros.core.imaging import sampled
from stitch_inferencer_ros.panorama.mesh import CELL_PX, Mesh, upsampled

# H x W x 4 bytes wherever the `Pixels` keeps them: RGB, and 255 in the last where the colour is known.
# Slicing one by rows and columns gives a view that can be read and assigned to.
Buffer: TypeAlias = Any

_UNIT_GAIN = 128  # gains are applied as bytes
_MAX_ROWS = 32767  # that OpenCV can sample at once


class Pixels(Protocol):
    backend: str

    def blank(self, size: Size) -> Buffer: ...

    def upload(self, image: Image, known: Mask) -> Buffer:
        """`known` is 0 or 255. The colour is kept where it is 0 too."""

    def download(self, buffer: Buffer) -> Image:
        """Black unless wholly known, so that no blend with the unknown is ever shown."""

    def sample(self, buffer: Buffer, mesh: Mesh) -> Buffer:
        """Bilinear in all four channels, zero outside."""

    def paste(self, target: Buffer, source: Buffer, keep: Buffer | None = None, whole: bool = False) -> None:
        """Copy the source's mostly known pixels, or only its wholly known ones, and mark them known.

        Where the target was wholly known, the share `keep / 255` of its colour stays.
        """

    def erase(self, target: Buffer, where: Mask) -> None: ...


class OpenCvPixels:
    backend = "opencv on cpu"

    def blank(self, size: Size) -> Array:
        return np.zeros((size[1], size[0], 4), np.uint8)

    def upload(self, image: Image, known: Mask) -> Array:
        return cv2.insertChannel(known, cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), 3)

    def download(self, buffer: Array) -> Image:
        return cv2.copyTo(cv2.cvtColor(buffer, cv2.COLOR_RGBA2RGB), _known(buffer, whole=True))

    def sample(self, buffer: Array, mesh: Mesh) -> Array:
        """Sampling is the slowest step of a frame, so only the needed cells are sampled."""
        cells = _NeededCells(mesh)
        result = sampled(buffer, cells.packed(mesh.positions))
        if mesh.gain is not None:
            gain = cv2.convertScaleAbs(cv2.cvtColor(mesh.gain, cv2.COLOR_RGB2RGBA), alpha=_UNIT_GAIN)
            cv2.multiply(result, cells.packed(gain), result, scale=1 / _UNIT_GAIN)
        return cells.unpacked(result)

    def paste(self, target: Array, source: Array, keep: Array | None = None, whole: bool = False) -> None:
        fresh = _known(source, whole)
        if keep is None:
            colour = source.copy()
        else:
            old = cv2.bitwise_and(cv2.extractChannel(keep, 0), _known(target, whole=True)).astype(np.float32)
            colour = cv2.blendLinear(target, source, old, 255 - old)
        cv2.copyTo(cv2.insertChannel(fresh, colour, 3), fresh, target)

    def erase(self, target: Array, where: Mask) -> None:
        cv2.copyTo(np.zeros_like(target), where, target)


class _NeededCells:
    """Moves pixels between a mesh's output and an image of its needed cells alone, a cell's row at a time."""

    def __init__(self, mesh: Mesh) -> None:
        self._size = mesh.size
        self._rows, self._columns = mesh.positions.shape[:2]
        self._runs = None
        if mesh.needed is not None and 0 < np.count_nonzero(mesh.needed) < _MAX_ROWS:
            at_nodes = np.zeros((self._rows, self._columns), bool)
            at_nodes[1:-1, 1:-1] = mesh.needed
            self._runs = np.flatnonzero(at_nodes.repeat(CELL_PX, axis=0))

    def packed(self, field: Array) -> Array:
        if self._runs is None:
            return upsampled(field, self._size)
        runs = cv2.resize(field, None, fx=CELL_PX, fy=CELL_PX).reshape(-1, CELL_PX * field.shape[2])
        return runs.take(self._runs, axis=0).reshape(-1, CELL_PX**2, field.shape[2])

    def unpacked(self, packed: Array) -> Array:
        if self._runs is None:
            return packed
        image = np.zeros((CELL_PX * self._rows, CELL_PX * self._columns, 4), np.uint8)
        image.reshape(-1, 4 * CELL_PX)[self._runs] = packed.reshape(-1, 4 * CELL_PX)
        return image[Rect.of(self._size).moved(CELL_PX, CELL_PX).slices]


def _known(buffer: Array, whole: bool) -> Mask:
    """Thresholds the last channel without extracting it: it is the top byte of a little-endian int32."""
    return cv2.inRange(buffer.view("<i4"), (-(2**24) if whole else -(2**31),), (-1,))
