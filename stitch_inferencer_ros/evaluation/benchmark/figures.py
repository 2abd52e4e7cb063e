"""What a benchmark reports. The field names are the keys of its JSON file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final, Self

import numpy as np

MEGABYTE: Final = 10**6


@dataclass(frozen=True)
class Spread:
    p50: float
    p95: float
    p99: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(*np.percentile(values, [50, 95, 99]).tolist())


@dataclass(frozen=True)
class WarmUp:
    """Left out of every other figure but memory."""

    start_up_s: float  # from loading the models, or starting the nodes, to the first frame's results
    end_to_end_ms: Spread


@dataclass(frozen=True)
class Figures:
    backends: dict[str, str]
    warm_up: WarmUp
    stages_ms: dict[str, Spread]
    end_to_end_ms: Spread
    frames_per_s: float  # pairs, in stereo
    lost_frames: int  # that the stitcher could not place, which makes them cheap
    dropped_frames: int  # that the live graph gave no result for
    peak_memory_mb: dict[str, float]
    frame_ms: Spread | None = None  # offline: from one result to the next, while stages work on different frames
    floors_ms: dict[str, float] = field(default_factory=dict)  # offline: for each stage, only touching its pixels
