"""What the demo needs of the stages, wherever they run."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from stitch_inferencer_ros.core.arrays import Image, Mask
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.core.targets import Box, Target


class FrameOutput(NamedTuple):
    """About the left eye, in stereo."""

    overlay: Image
    labels: Mask
    targets: Sequence[Target]
    positions_m: dict[int, tuple[float, float, float]]  # by target id; stereo only


class Player(Protocol):
    def process(self, frames: Sequence[Frame]) -> FrameOutput:
        """One frame per eye."""

    def add_target(self, box: Box) -> None:
        """In the latest frame."""

    def panorama(self) -> Image: ...
