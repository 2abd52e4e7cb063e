"""The geometry of the page's drawings. Positions are percentages."""

import itertools
from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np

from stitch_inferencer_ros.core.arrays import Array
from stitch_inferencer_ros.core.views import Status
from stitch_inferencer_ros.evaluation.comparison import NEGLIGIBLE, Comparison
from stitch_inferencer_ros.evaluation.health import STATUSES, masked_share

_COLUMNS: Final = 500
# From least to most severe. A column shows its worst frame, so that one bad frame in an hour stays visible.
SEVERITY: Final = (
    Status.TRACKING,
    Status.REANCHORED,
    Status.BLURRED,
    Status.RELOCALISED,
    Status.LOST,
    Status.STARTED,
)


class Span(NamedTuple):
    status: Status
    left: float
    width: float


class Timeline(NamedTuple):
    spans: list[Span]
    latency_points: str
    top_ms: float
    masked_points: str
    top_share: float
    frames: int


class Whisker(NamedTuple):
    """A difference and its interval. Zero is at 50, and better is to the right."""

    middle: float
    left: float
    right: float


def timeline_of(frame_stats: Array) -> Timeline:
    columns = np.array_split(frame_stats, min(len(frame_stats), _COLUMNS))
    worst = [max((STATUSES[int(code)] for code in set(column["status"])), key=SEVERITY.index) for column in columns]
    column_width, spans, left = 100 / len(columns), [], 0.0
    for status, run in itertools.groupby(worst):
        spans.append(Span(status, left, column_width * len(list(run))))
        left += spans[-1].width

    slowest_ms = np.array([column["latency_ms"].max() for column in columns])
    top_ms = 10 * float(np.ceil(0.12 * np.percentile(slowest_ms, 98)))  # a slow first frame would flatten the rest
    masked = np.array([masked_share(column["hidden_area"], column["live_area"]).max() for column in columns])
    top_share = min(1.0, 0.1 * (1 + int(10 * masked.max())))
    return Timeline(spans, _curve(slowest_ms / top_ms), top_ms, _curve(masked / top_share), top_share, len(frame_stats))


def _curve(heights: Array) -> str:
    """The points of a polyline, for heights from 0 to 1."""
    width = 100 / len(heights)
    return " ".join(
        f"{(index + 0.5) * width:.2f},{100 - 100 * min(height, 1):.1f}" for index, height in enumerate(heights)
    )


def whisker_of(row: Comparison, table: Sequence[Comparison]) -> Whisker | None:
    """The table's rows of one unit share a scale."""
    if row.difference is None:
        return None
    alike = [other for other in table if other.score.unit == row.score.unit]
    reach = max(abs(value) for other in alike for value in (other.difference or 0, *(other.interval or ())))
    per_unit = 46 / max(reach, 4 * NEGLIGIBLE[row.score.unit]) * (1 if row.score.higher_is_better else -1)
    left, right = sorted(50 + per_unit * end for end in row.interval or (row.difference, row.difference))
    return Whisker(50 + per_unit * row.difference, left, right)
