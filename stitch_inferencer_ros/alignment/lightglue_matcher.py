"""Finding ALIKED keypoints and matching them with LightGlue, on whichever device and back end is configured."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stitch_inferencer_ros.alignment.aliked import StaticAliked, load_aliked
from stitch_inferencer_ros.alignment.lightglue_network import (
    TABLE_WIDTH,
    keypoint_table,
    load_lightglue,
    split_into_stages,
)
from stitch_inferencer_ros.config.runtime import RuntimeConfig
from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Points, Size, size_of
from stitch_inferencer_ros.runtime.device_stream import DeviceStream
from stitch_inferencer_ros.runtime.static_network import StaticNetwork, describe_backend, network_dtype

MIN_SIDE_PX = 8
GRAPH_SIZES = 8  # a CUDA graph is recorded for this many numbers of keypoints, and the next larger one is used


@dataclass(frozen=True, eq=False)
class Keypoints:
    points: Points  # N x 2, in frame pixels
    table: Tensor  # on the device: a row for each point, then padding
    frame_size: Size


@dataclass(frozen=True, eq=False)
class Matches:
    source: Points  # N x 2, in frame pixels
    target: Points  # N x 2
    confidence: Array  # N, from 0 to 1


class Detector(nn.Module):
    def __init__(self, aliked: StaticAliked) -> None:
        super().__init__()
        self.aliked = aliked

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """For the host, rows of (x, y, found); for the device, the table with one row of padding."""
        points, found, descriptors = self.aliked(image)
        table = keypoint_table(points, descriptors, image.shape[1], image.shape[0])
        return torch.cat([points, found[:, None].float()], dim=1), functional.pad(table, (0, 0, 0, 1))


class KeypointMatcher:
    def __init__(self, max_keypoints: int, device: torch.device, runtime: RuntimeConfig) -> None:
        dtype = network_dtype(device, runtime)
        detector = Detector(StaticAliked(load_aliked(max_keypoints), dtype)).to(device).eval()
        glue = load_lightglue().to(device)
        self._detect = StaticNetwork("ALIKED", detector, runtime)
        self._stages = [StaticNetwork("LightGlue", stage.eval(), runtime) for stage in split_into_stages(glue, dtype)]
        self._min_confidence = glue.conf.filter_threshold
        self._stop_confidence = glue.conf.depth_confidence
        self._row_counts = _row_counts(max_keypoints, device, runtime)
        self._stream = DeviceStream(device)
        self._started: tuple[Tensor, Callable[[], list[Array]], Tensor] | None = None
        self.backend = describe_backend(device, runtime)
        if device.type == "cuda":
            self._prepare_stages()

    def prefetch(self, image: Image) -> None:
        if self._stream.device.type == "cuda" and min(size_of(image)) >= MIN_SIDE_PX:
            with self._stream.active():
                self._start_detecting(image)

    def find(self, image: Image, tissue: Mask) -> Keypoints:
        """The keypoints that lie where `tissue` is non-zero."""
        with self._stream.active():
            if min(size_of(image)) < MIN_SIDE_PX:
                return Keypoints(np.empty((0, 2)), torch.empty(0, TABLE_WIDTH), size_of(image))
            wait, table = self._start_detecting(image)
            (candidates,) = wait()
            x, y = candidates[:, :2].round().astype(int).T
            kept = np.flatnonzero((candidates[:, 2] > 0) & (tissue[y, x] > 0))
            rows = np.full(self._row_counts[-1], len(candidates))
            rows[: len(kept)] = kept
            table = table.index_select(0, self._stream.upload(rows))
        return Keypoints(candidates[kept, :2].astype(float), table, size_of(image))

    def match(self, source: Keypoints, target: Keypoints) -> Matches:
        """Both must hold at least one keypoint."""
        needed = max(len(source.points), len(target.points))
        rows = next(count for count in self._row_counts if count >= needed)
        with self._stream.active():
            tables = torch.stack([source.table[:rows], target.table[:rows]])
            carried: list[Tensor] = []
            for stage in self._stages:
                tokens, *answer = stage(tables, *carried)
                matches, confidence, confident_share = self._stream.download(*answer)
                if confident_share[0] > self._stop_confidence:
                    break
                carried = [tokens]
        kept = np.flatnonzero(confidence > self._min_confidence)
        return Matches(source.points[kept], target.points[matches[kept]], confidence[kept].astype(float))

    def _start_detecting(self, image: Image) -> tuple[Callable[[], list[Array]], Tensor]:
        pixels = self._stream.upload_frame(image)
        if self._started is None or self._started[0] is not pixels:
            candidates, table = self._detect(pixels)
            self._started = pixels, self._stream.start_download(candidates), table
        return self._started[1:]

    def _prepare_stages(self) -> None:
        """Record the graphs or build the engines for every table length, so that no frame waits for that."""
        with self._stream.active():
            for rows in self._row_counts:
                tables = torch.ones(2, rows, TABLE_WIDTH, device=self._stream.device)
                carried: list[Tensor] = []
                for stage in self._stages:
                    carried = [stage(tables, *carried)[0]]


def _row_counts(max_keypoints: int, device: torch.device, runtime: RuntimeConfig) -> range:
    """The lengths that tables are cut to for matching."""
    if device.type == "cpu":
        return range(1, max_keypoints + 1)
    sizes = 1 if runtime.backend == "tensorrt" else GRAPH_SIZES  # each engine takes minutes to build
    step = 16 * -(-max_keypoints // (16 * sizes))  # the attention kernels want aligned rows
    return range(step, step * sizes + 1, step)
