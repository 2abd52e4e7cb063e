"""Getting arrays to a device and back without making other work on it wait."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from stitch_inferencer_ros.core.arrays import Array, Image


class _Upload(NamedTuple):
    image: Image
    copy: Array  # what the image held at the time
    pixels: Tensor
    arrived: torch.cuda.Event


_this_thread = threading.local()


class DeviceStream:
    """A queue of work on a device. On a GPU it is a CUDA stream, so that several run concurrently."""

    def __init__(self, device: torch.device, default_stream: bool = False) -> None:
        """With `default_stream`, `active` is not needed, and other code may use its tensors."""
        self.device = device
        self._stream: torch.cuda.Stream | None = None
        if device.type == "cuda":
            self._stream = torch.cuda.default_stream() if default_stream else torch.cuda.Stream()
            self._stream.wait_stream(torch.cuda.current_stream())  # weights may still be on their way

    @contextmanager
    def active(self) -> Iterator[None]:
        """All torch calls of the stream's user, and the methods below, belong inside this."""
        with torch.inference_mode(), torch.cuda.stream(self._stream) if self._stream else nullcontext():
            yield

    def upload(self, array: Array) -> Tensor:
        return self._staged(array).to(self.device, non_blocking=True)

    def upload_frame(self, image: Image, offer: bool = True) -> Tensor:
        """Like `upload`, but streams share this thread's last `offer`ed frame. Do not write to the tensor."""
        if self._stream is None:
            return self.upload(image)
        last: _Upload | None = getattr(_this_thread, "upload", None)
        # Cameras refill their buffers, so being the same array is not enough.
        if last is None or last.image is not image or cv2.norm(image, last.copy, cv2.NORM_INF):
            if not offer:
                return self.upload(image)
            staged = self._staged(image)
            pixels = staged.to(self.device, non_blocking=True)
            last = _this_thread.upload = _Upload(image, staged.numpy(), pixels, self._stream.record_event())
        self._stream.wait_event(last.arrived)
        last.pixels.record_stream(self._stream)
        return last.pixels

    def start_download(self, *tensors: Tensor) -> Callable[[], list[Array]]:
        """Returns a function that waits for the arrays, which are the caller's to keep."""
        staged = [tensor.to("cpu", non_blocking=True) for tensor in tensors]
        arrived = self._stream.record_event() if self._stream else None

        def wait() -> list[Array]:
            if arrived:
                arrived.synchronize()
            return [tensor.numpy().copy() for tensor in staged]  # pinned memory is too scarce to hand out

        return wait

    def download(self, *tensors: Tensor) -> list[Array]:
        return self.start_download(*tensors)()

    def _staged(self, array: Array) -> Tensor:
        """A copy in memory that the GPU can read by itself."""
        dtype = getattr(torch, array.dtype.name)
        staged = torch.empty(array.shape, dtype=dtype, pin_memory=self._stream is not None)
        np.copyto(staged.numpy(), array)
        return staged
