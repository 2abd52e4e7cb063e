"""The few operations that touch the canvas's pixels, and their form on a CPU."""

from typing import Any, Protocol, TypeAlias

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Size
from stitch_inferencer_ros.kernels.warp import show, warp, with_alpha
from stitch_inferencer_ros.panorama.mesh import Mesh

# H x W x 4 bytes wherever the `Pixels` keeps them: RGB, and 255 in the last where the colour is known.
# Slicing one by rows and columns gives a view that can be read and assigned to.
Buffer: TypeAlias = Any


class Pixels(Protocol):
    backend: str

    def blank(self, size: Size) -> Buffer: ...

    def upload(self, image: Image, known: Mask) -> Buffer:
        """`known` is 0 or 255. The colour is kept where it is 0 too."""

    def download(self, buffer: Buffer) -> Image:
        """Black unless wholly known, so that no blend with the unknown is ever shown."""

    def sample(self, buffer: Buffer, mesh: Mesh) -> Buffer:
        """Bilinear in all four channels, zero outside."""

    def show(self, buffer: Buffer, mesh: Mesh, picture: Image, where: Mask) -> None:
        """`sample` and `download` in one, into the pixels of a picture that are set in `where`."""

    def draw(self, target: Buffer, source: Buffer, mesh: Mesh) -> None:
        """`sample` and `paste` in one."""

    def paste(self, target: Buffer, source: Buffer, keep: Buffer | None = None, whole: bool = False) -> None:
        """Copy the source's mostly known pixels, or only its wholly known ones, and mark them known.

        Where the target was wholly known, the share `keep / 255` of its colour stays.
        """

    def erase(self, target: Buffer, where: Mask) -> None: ...


class CpuPixels:
    backend = "compiled on cpu"

    def blank(self, size: Size) -> Array:
        return np.zeros((size[1], size[0], 4), np.uint8)

    def upload(self, image: Image, known: Mask) -> Array:
        return with_alpha(image, known)

    def download(self, buffer: Array) -> Image:
        return cv2.copyTo(cv2.cvtColor(buffer, cv2.COLOR_RGBA2RGB), _known(buffer, whole=True))

    def sample(self, buffer: Array, mesh: Mesh) -> Array:
        result = np.empty((*mesh.size[::-1], 4), np.uint8)
        warp(buffer, mesh.positions, mesh.gain, result)
        return result

    def show(self, buffer: Array, mesh: Mesh, picture: Image, where: Mask) -> None:
        show(buffer, mesh.positions, mesh.gain, picture, where)

    def draw(self, target: Array, source: Array, mesh: Mesh) -> None:
        warp(source, mesh.positions, mesh.gain, target, known_only=True)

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


def _known(buffer: Array, whole: bool) -> Mask:
    """Thresholds the last channel without extracting it: it is the top byte of a little-endian int32."""
    return cv2.inRange(buffer.view("<i4"), (-(2**24) if whole else -(2**31),), (-1,))
