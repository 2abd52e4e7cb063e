"""Confidence intervals for two arms' scores, and for their difference."""

import math
from collections.abc import Callable, Sequence
from typing import Final, TypeAlias

import numpy as np

from stitch_inferencer_ros.evaluation.metrics.tally import Score, Tally

CONFIDENCE: Final = 0.95

Interval: TypeAlias = tuple[float, float]


class Jackknife:
    """A paired jackknife: each unit (a video, or a block of time) is left out of both arms in turn.

    With Student's t it keeps its coverage on a handful of units, where a bootstrap interval is too narrow.
    """

    def __init__(self, raw: Sequence[Tally], stitched: Sequence[Tally]) -> None:
        """Each arm has a tally for each unit."""
        self._units = list(zip(raw, stitched, strict=True))
        self.raw, self.stitched = sum(raw, Tally()), sum(stitched, Tally())
        self._leave_one_out = [
            (self.raw - unit_raw, self.stitched - unit_stitched) for unit_raw, unit_stitched in self._units
        ]

    def interval(self, score: Score) -> Interval | None:
        """The interval of stitched minus raw. None unless at least two units have data for the score."""
        return self._interval(score, lambda raw, stitched: score.of(stitched) - score.of(raw), -score.most)

    def arm_intervals(self, score: Score) -> tuple[Interval | None, Interval | None]:
        """Of the raw score, and of the stitched one."""
        return (
            self._interval(score, lambda raw, _: score.of(raw), 0.0),
            self._interval(score, lambda _, stitched: score.of(stitched), 0.0),
        )

    def _interval(self, score: Score, figure: Callable[[Tally, Tally], float], least: float) -> Interval | None:
        whole = figure(self.raw, self.stitched)
        without_each, informative = [], 0
        for unit, rest in zip(self._units, self._leave_one_out, strict=True):
            without = figure(*rest)
            scored_alone = any(math.isfinite(score.of(tally)) for tally in unit)
            informative += scored_alone
            if scored_alone or without != whole:  # a unit without a class may still have false positives
                without_each.append(without)
        if informative < 2 or not np.isfinite(without_each).all():
            return None
        standard_error = math.sqrt((len(without_each) - 1) * np.var(without_each))
        half_width = student_t(informative - 1) * standard_error
        return max(whole - half_width, least), min(whole + half_width, score.most)


def student_t(degrees_of_freedom: int) -> float:
    """The two-sided critical value. With t = sqrt(n) tan(a), the density of a is proportional to cos(a)^(n - 1)."""
    edges = np.linspace(0, math.pi / 2, 10_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (degrees_of_freedom - 1))
    return math.sqrt(degrees_of_freedom) * math.tan(np.interp(CONFIDENCE * mass[-1], mass, edges[1:]))
