"""The things that users track."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple


class Box(NamedTuple):
    """Upright, in pixels. `x` and `y` are the centre. A point is a box without a size."""

    x: float
    y: float
    width: float = 0.0
    height: float = 0.0


class TargetState(StrEnum):
    """From the best to the worst."""

    VISIBLE = auto()
    OCCLUDED = auto()
    OUT_OF_VIEW = auto()
    LOST = auto()


@dataclass(frozen=True)
class Target:
    """In frame pixels. `x` and `y` are NaN when it is lost, and only then."""

    id: int
    x: float
    y: float
    width: float
    height: float
    state: TargetState
    unseen_s: float


class FrameTargets(NamedTuple):
    """Every target in one frame, in the order in which they were added."""

    sequence: int
    epoch: int
    targets: tuple[Target, ...]


@dataclass(frozen=True)
class Target3D:
    """In the unrectified left camera's axes. The position is NaN when it is lost."""

    id: int
    position_m: tuple[float, float, float]
    sigma_m: float
    state: TargetState
    unseen_s: float
    reprojection_error_px: float
