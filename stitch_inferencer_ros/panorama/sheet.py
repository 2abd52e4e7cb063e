"""The memory's pixels."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from stitch_inferencer_ros.arrays import Image, Size
from stitch_inferencer_ros.panorama.pixels import Buffer, OpenCvPixels, Pixels


class Sheet:
    """No result of a frame waits for that frame to be stored, so storing runs beside whatever comes next.

    Every other use waits for it, which keeps the outcome the same as if it had run at once.
    """

    def __init__(self, size: Size, pixels: Pixels) -> None:
        self._buffer = pixels.blank(size)
        # A GPU queues its work by itself.
        self._painter = ThreadPoolExecutor(1, "painter") if isinstance(pixels, OpenCvPixels) else None
        self._painting: Future[None] | None = None

    @property
    def buffer(self) -> Buffer:
        painting, self._painting = self._painting, None
        if painting:
            painting.result()
        return self._buffer

    def paint(self, image: Image, painter: Callable[[Buffer, Image], None]) -> None:
        buffer = self.buffer
        if self._painter:
            # The pool refuses work once the main thread has ended, and a caller's thread may outlive that.
            with suppress(RuntimeError):
                self._painting = self._painter.submit(painter, buffer, image.copy())  # callers reuse their image
                return
        painter(buffer, image)
