"""Measures how the live tissue differs from its memory, and carries that into the hidden regions."""

from dataclasses import dataclass

import cv2
import numpy as np

from stitch_inferencer_ros.arrays import Array, Image, Mask, Matrix, Points, Size, size_of
from stitch_inferencer_ros.geometry import Rect, resizing, transform, translation
from stitch_inferencer_ros.imaging import eroded, texture

SIDE_PX = 216  # the longer side of the images that are compared
_CELL = 4  # of their pixels
_PAD = 12  # cells beyond the frame that a residual reaches
_FADE = 8  # the outer ones of them, over which it dies away
_MIN_CELLS = 20


@dataclass(frozen=True, eq=False)
class Residual:
    """Fields on a coarse grid over the frame and around it."""

    flow_px: Array  # from a frame pixel to where the memory shows its tissue
    log_gain: Array  # from the stored colour to the live one
    largest_log_gain: float
    frame_to_grid: Matrix

    @property
    def reach(self) -> Rect:
        return Rect.around(transform(np.linalg.inv(self.frame_to_grid), Rect.of(size_of(self.flow_px)).corners))

    def at(self, points: Points) -> tuple[Array, Array, Array]:
        """The flow, the log gain, and a weight that falls from 1 to 0 towards the grid's edge."""
        cells = cv2.perspectiveTransform(points, self.frame_to_grid)
        x, y = cells[..., 0], cells[..., 1]
        columns, rows = size_of(self.flow_px)
        weight = (np.minimum(np.minimum(x, columns - 1 - x), np.minimum(y, rows - 1 - y)) / _FADE).clip(0, 1)
        flow, log_gain = (cv2.remap(field, x, y, cv2.INTER_LINEAR) for field in (self.flow_px, self.log_gain))
        return flow, log_gain, weight[..., None]


class ResidualMeter:
    def __init__(self, follow_tissue: bool, match_light: bool) -> None:
        self._follow_tissue, self._match_light = follow_tissue, match_light
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._dis.setFinestScale(0)

    def measure(self, live: Image, memory: Image, shared: Mask, frame_size: Size) -> Residual | None:
        """Both images show the frame, reduced; `shared` is where both show tissue. None if that is too little."""
        size = size_of(live)
        cells = (size[0] // _CELL, size[1] // _CELL)
        if min(cells) < 8 or cv2.countNonZero(shared) < _MIN_CELLS * _CELL**2:
            return None
        flow = self._flow(live, memory, shared, cells) * np.float32(frame_size[0] / size[0])
        log_gain, largest = self._log_gain(live, memory, shared, cells)
        frame_to_grid = translation(_PAD, _PAD) @ resizing((_CELL, _CELL), (1, 1)) @ resizing(frame_size, size)
        return Residual(flow, log_gain, largest, frame_to_grid)

    def _flow(self, live: Image, memory: Image, shared: Mask, cells: Size) -> Array:
        if not self._follow_tissue:
            return _padded(np.zeros((cells[1], cells[0], 2), np.float32))
        now, before = (texture(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), shared, 9) for image in (live, memory))
        flow = self._dis.calc(now, before, None)  # type: ignore[call-overload]
        weight = eroded(shared, 2) * np.float32(1 / 255)
        return spread(_padded(_cell_means(flow * weight[..., None])), _padded(_cell_means(weight)), 0.3)

    def _log_gain(self, live: Image, memory: Image, shared: Mask, cells: Size) -> tuple[Array, float]:
        if not self._match_light:
            return _padded(np.zeros((cells[1], cells[0], 3), np.float32)), 0.0
        weight = _cell_means(shared.astype(np.float32)) / 255
        now, before = (_cell_means(cv2.copyTo(image, shared).astype(np.float32)) for image in (live, memory))
        floor = 4 * weight[..., None] + 1e-3
        ratio, weight = _padded(np.log((now + floor) / (before + floor))), _padded(weight)
        trend = _trend(ratio, weight)
        log_gain = trend + spread((ratio - trend) * weight[..., None], weight, 0.3)
        return log_gain, float(np.abs(trend[weight > 0]).max())


def spread(weighted: Array, weight: Array, smoothing: float) -> Array:
    """Fill a field smoothly from where it has weight. Each scale leans on the next coarser, where it knows little."""
    if min(weight.shape) <= 2:
        return np.full_like(weighted, weighted.sum(axis=(0, 1)) / (weight.sum() + 1e-6))
    coarse = spread(cv2.pyrDown(weighted), cv2.pyrDown(weight), smoothing / 4)
    return (weighted + smoothing * cv2.pyrUp(coarse, dstsize=size_of(weight))) / (weight[..., None] + smoothing)


def _trend(field: Array, weight: Array) -> Array:
    """The best plane through a field: light falls off steadily, and goes on doing so where nothing is measured."""
    rows, columns = weight.shape
    x, y = np.meshgrid(*(np.linspace(-1, 1, n, dtype=np.float32) for n in (columns, rows)))
    basis = np.stack([np.ones_like(x), x, y]).reshape(3, -1)
    weighted = basis * weight.ravel()
    slopes_prior = np.diag([0, 1, 1]).astype(np.float32)
    plane = np.linalg.solve(weighted @ basis.T + slopes_prior, weighted @ field.reshape(rows * columns, -1))
    return (basis.T @ plane).reshape(field.shape)


def _cell_means(image: Array) -> Array:
    columns, rows = image.shape[1] // _CELL, image.shape[0] // _CELL
    return cv2.resize(image[: rows * _CELL, : columns * _CELL], (columns, rows), interpolation=cv2.INTER_AREA)


def _padded(field: Array) -> Array:
    return cv2.copyMakeBorder(field, _PAD, _PAD, _PAD, _PAD, cv2.BORDER_CONSTANT)
