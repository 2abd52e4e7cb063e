"""Compares stitched scores with raw ones, and gives a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Final

from stitch_inferencer_ros.evaluation.metrics.intervals import Interval, Jackknife
from stitch_inferencer_ros.evaluation.metrics.tally import Score
from stitch_inferencer_ros.evaluation.study import RAW, Arm
from stitch_inferencer_ros.evaluation.trial_results import Units

# A smaller difference counts as none, even if it is statistically significant.
NEGLIGIBLE: Final = {"share": 0.005, "px": 0.1, "mm": 0.05, "levels": 1.0}


class Verdict(StrEnum):
    HELPS = auto()
    HURTS = auto()
    SAME = auto()
    UNCLEAR = auto()
    MIXED = auto()  # only overall


@dataclass(frozen=True)
class Comparison:
    """One score in one stitched arm. A figure is None if the data cannot give it."""

    score: Score
    arm: str
    raw: float | None
    stitched: float | None
    interval: Interval | None  # of the difference
    raw_interval: Interval | None = None
    stitched_interval: Interval | None = None

    @property
    def difference(self) -> float | None:
        return None if self.raw is None or self.stitched is None else self.stitched - self.raw

    @property
    def verdict(self) -> Verdict:
        if self.interval is None or self.difference is None:
            return Verdict.UNCLEAR
        low, high = self.interval
        negligible = NEGLIGIBLE[self.score.unit]
        if low <= 0 <= high:
            return Verdict.SAME if max(-low, high) < negligible else Verdict.UNCLEAR
        if abs(self.difference) < negligible:
            return Verdict.SAME
        return Verdict.HELPS if (self.difference > 0) == self.score.higher_is_better else Verdict.HURTS


def compare(scores: Sequence[Score], arms: Sequence[Arm], units: Units) -> list[Comparison]:
    """Compares each stitched arm with the raw one, leaving out scores that have no data."""
    comparisons = []
    for index, arm in enumerate(arms[:RAW]):
        paired = Jackknife(units.of_arm(RAW), units.of_arm(index))
        for score in scores:
            raw, stitched = (finite_or_none(score.of(tally)) for tally in (paired.raw, paired.stitched))
            if raw is not None or stitched is not None:
                intervals = paired.interval(score), *paired.arm_intervals(score)
                comparisons.append(Comparison(score, arm.name, raw, stitched, *intervals))
    return comparisons


def overall_verdict(headlines: Sequence[Comparison]) -> Verdict:
    verdicts = {comparison.verdict for comparison in headlines}
    if {Verdict.HELPS, Verdict.HURTS} <= verdicts:
        return Verdict.MIXED
    in_order = (Verdict.HELPS, Verdict.HURTS, Verdict.UNCLEAR, Verdict.SAME)
    return next((verdict for verdict in in_order if verdict in verdicts), Verdict.UNCLEAR)


def finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None
