"""Image messages as real cameras send them, made without ROS and without the code under test."""

from types import SimpleNamespace

import cv2
import numpy as np

CHANNELS = {"rgb": [0, 1, 2], "bgr": [2, 1, 0], "rgba": [0, 1, 2, 3], "bgra": [2, 1, 0, 3], "mono": [1]}
OPENCV_TYPES = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "16UC1": "mono16", "16UC3": "bgr16"}
YUV_LUMA_FIRST = {"yuv422": False, "uyvy": False, "yuv422_yuy2": True, "yuyv": True}
BAYER = [f"bayer_{pattern}{bits}" for pattern in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)]
EXACT_COLOUR = [*(f"{order}{bits}" for order in ("rgb", "bgr", "rgba", "bgra") for bits in (8, 16)), "8UC3", "8UC4"]
GREY = ["mono8", "mono16", "8UC1", "16UC1"]


def smooth_image(width=48, height=32):
    """Its channels differ everywhere, and subsampling loses next to nothing of it."""
    x, y = np.meshgrid(np.linspace(0, 1, width), np.linspace(0, 1, height))
    return np.dstack([170 + 80 * x, 90 + 50 * y, 20 + 30 * x * y]).astype(np.uint8)


def encoded(image, encoding, *, bits=16, big_endian=False, padding=0):
    """The fields of a sensor_msgs/Image but its header. Grey encodings carry the green channel."""
    values = _values(image, OPENCV_TYPES.get(encoding, encoding))
    if "16" in encoding:
        values = np.rint(values * ((2**bits - 1) / 255)).astype(">u2" if big_endian else "<u2")
    rows = np.ascontiguousarray(values).reshape(len(image), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    return SimpleNamespace(
        height=image.shape[0],
        width=image.shape[1],
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=rows.shape[1],
        data=rows.ravel(),
    )


def planar(image, encoding, padding=0):
    """The fields of an nv12 or nv21 sensor_msgs/Image but its header."""
    height, width = image.shape[:2]
    luma, u, v = _yuv(image)
    chroma = np.dstack([u, v] if encoding.lower() == "nv12" else [v, u])[::2, ::2].reshape((height + 1) // 2, -1)
    step = width + padding
    planes = [np.pad(plane, ((0, 0), (0, max(0, step - plane.shape[1])))).ravel() for plane in (luma, chroma)]
    data = np.rint(np.concatenate(planes)).astype(np.uint8)
    return SimpleNamespace(height=height, width=width, encoding=encoding, is_bigendian=0, step=step, data=data)


def compressed(pixels, suffix=".png", format_text=None):
    """The fields of a sensor_msgs/CompressedImage but its header."""
    stored = pixels[..., ::-1] if pixels.ndim == 3 else pixels
    return SimpleNamespace(format=format_text or suffix[1:], data=cv2.imencode(suffix, stored)[1].ravel())


def _values(image, encoding):
    name = encoding.rstrip("0123456789")
    if encoding in YUV_LUMA_FIRST:
        return _yuv422(image, YUV_LUMA_FIRST[encoding])
    if name.startswith("bayer_"):
        mosaic = np.empty(image.shape[:2], np.uint8)
        for (row, column), colour in zip(np.ndindex(2, 2), name.removeprefix("bayer_"), strict=True):
            mosaic[row::2, column::2] = image[row::2, column::2, "rgb".index(colour)]
        return mosaic
    return np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])[..., CHANNELS[name]]


def _yuv(image):
    """BT.601, in the video range."""
    to_yuv = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]) / 255
    return np.moveaxis(image @ to_yuv.T + [16, 128, 128], 2, 0)


def _yuv422(image, luma_first):
    luma, u, v = _yuv(image)
    chroma = np.where(np.arange(image.shape[1]) % 2, v, u)
    return np.rint(np.dstack([luma, chroma] if luma_first else [chroma, luma])).astype(np.uint8)
