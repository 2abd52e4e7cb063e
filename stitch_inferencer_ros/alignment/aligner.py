"""The interface that both aligners implement."""

import math
from dataclasses import dataclass
from typing import Protocol, TypeVar

from stitch_inferencer_ros.alignment.cell_matches import CellMatches
from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Size
from stitch_inferencer_ros.core.geometry import corner_moves_px

Features = TypeVar("Features")

_PATCHES = 8  # tissue deforms as if about so many parts of a frame moved by themselves


@dataclass(frozen=True, eq=False)
class Alignment:
    current_to_reference: Matrix  # finite, in frame pixels
    matches: int
    inliers: int
    residual_px: float  # root mean square over the inliers
    cells: CellMatches | None = None  # what the matrix was fitted to, if the aligner measures dense motion

    @property
    def agreement(self) -> float:
        """The share of what could have matched that did."""
        return self.cells.agreement if self.cells else self.inliers / max(self.matches, 1)

    @property
    def sigma_px(self) -> float:
        """How far off it may be: by what it leaves unexplained, and the more, the less of the view has matched."""
        if self.cells is None:
            return self.residual_px
        return self.cells.misfit_px(self.current_to_reference) / math.sqrt(_PATCHES * self.cells.coverage)


class Aligner(Protocol[Features]):
    backends: dict[str, str]

    def prefetch(self, image: Image) -> None:
        """Start whatever needs no mask, so that it can run beside the mask networks. Calling it is optional."""

    def describe(self, image: Image, tissue: Mask, grey: Array | None = None) -> Features:
        """Extract a frame's features, only where `tissue` is set. That and `grey` show the whole frame, at any size."""

    def can_align(self, features: Features) -> bool:
        """Whether the frame shows enough to be aligned at all."""

    def align(self, current: Features, reference: Features, guess: Matrix) -> Alignment | None:
        """None if the frames cannot be aligned. `guess` is about where `current_to_reference` is expected."""

    def refine(self, current: Features, reference: Features, guess: Matrix) -> Alignment | None:
        """Like `align`, for an older reference and a guess that is wrong by drift alone."""

    def confirm(self, current: Features, reference: Features, guess: Matrix) -> Alignment | None:
        """Like `refine`, but a part of the view will do, or its coarse structure."""

    def search(self, current: Features, reference: Features) -> Alignment | None:
        """Like `align`, for frames that may be far apart or unrelated. It takes no guess, and verifies strictly."""


def distance(one: Matrix, other: Matrix, size: Size) -> float:
    """How far apart two homographies put a frame's corners, on average, in longer sides of the frame."""
    return sum(corner_moves_px(one, other, size)) / 4 / max(size)
