"""The demo's interface to the stages, in this process or in ROS nodes."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from stitch_inferencer_ros.core.arrays import Image, Mask
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.core.targets import Box, Target


class FrameOutput(NamedTuple):
    """One frame's results; in stereo, the left eye's."""

    overlay: Image
    labels: Mask
    targets: Sequence[Target]
    positions_m: dict[int, tuple[float, float, float]]  # by target id; stereo only


class Player(Protocol):
    def process(self, frames: Sequence[Frame]) -> FrameOutput:
        """Takes one frame per eye."""

    def add_target(self, box: Box) -> None:
        """The box is in the latest frame's pixels."""

    def panorama(self) -> Image: ...
