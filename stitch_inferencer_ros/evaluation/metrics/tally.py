"""Additive counts, and the scores computed from them. Any set of frames is scored by summing its tallies."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from stitch_inferencer_ros.core.arrays import Array

Unit: TypeAlias = Literal["share", "px", "mm", "levels"]
Role: TypeAlias = Literal["headline", "detail", "class", "fold"]  # the verdict rests on the headlines


class Tally:
    """Named rows of sums. A row that is missing or short counts as zeros."""

    def __init__(self, rows: Mapping[str, ArrayLike] | None = None) -> None:
        self.rows = {name: np.ravel(row).astype(float) for name, row in (rows or {}).items()}

    def __getitem__(self, name: str) -> Array:
        return self.rows.get(name, np.zeros(0))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.rows | {name: padded_sum(self[name], row) for name, row in other.rows.items()})

    def __sub__(self, other: "Tally") -> "Tally":
        return self + Tally({name: -row for name, row in other.rows.items()})

    def mean(self, name: str) -> float:
        """The mean of a row that holds a sum and a count; NaN if nothing was counted."""
        total, count = padded_sum(self[name], np.zeros(2))
        return float(total / count) if count else math.nan


def sum_and_count(values: ArrayLike) -> tuple[float, int]:
    """The row that `Tally.mean` reads."""
    return float(np.sum(values)), np.size(values)


def padded_sum(first: Array, second: Array) -> Array:
    total = np.zeros(max(len(first), len(second)))
    total[: len(first)] += first
    total[: len(second)] += second
    return total


@dataclass(frozen=True)
class Score:
    key: str
    title: str
    of: Callable[[Tally], float]  # NaN if the tally has no data for it
    unit: Unit = "share"
    role: Role = "detail"

    @classmethod
    def mean_of(cls, key: str, title: str, unit: Unit = "share", role: Role = "detail") -> "Score":
        return cls(key, title, lambda tally: tally.mean(key), unit, role)

    @property
    def higher_is_better(self) -> bool:
        return self.unit == "share"  # the others are errors

    @property
    def most(self) -> float:
        return 1.0 if self.unit == "share" else math.inf
