"""Reads the masks and labels that other people's nodes send."""

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.encodings import pixels_of
from stitch_inferencer_ros.io.images import decode_picture
from stitch_inferencer_ros.io.messages import Message
from stitch_inferencer_ros.segmentation.segmenter import UNLABELLED

_JPEG_START = b"\xff\xd8"


def tool_mask_of(message: Message) -> Mask:
    values = _values_of(message)
    if values.ndim == 3:
        values = values[..., :3].max(axis=2)
    lossy = hasattr(message, "format") and bytes(message.data[:2]) == _JPEG_START
    threshold = 127 if lossy else 0.5 if values.dtype.kind == "f" else 0
    return (values > threshold).astype(np.uint8) * np.uint8(255)


def labels_of(message: Message) -> Mask:
    values = _values_of(message)
    if values.ndim != 2:
        raise InputError("expected class indices in one channel, such as mono8")
    return np.where((values >= 0) & (values < UNLABELLED), values, UNLABELLED).astype(np.uint8)


def _values_of(message: Message) -> Array:
    return decode_picture(bytes(message.data)) if hasattr(message, "format") else pixels_of(message)
