"""The frames and targets of a benchmark."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Final, TypeAlias

import numpy as np

from stitch_inferencer_ros.core.arrays import Size
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.phantom import FRAME_RATE_HZ, Phantom, StereoPhantom

Eyes: TypeAlias = tuple[Frame, ...]  # one frame, or the left and the right

WARM_UP_FRAMES: Final = 30
MAX_CLIP_BYTES: Final = 2**30
TARGET_SIDE_PX: Final = 32


@dataclass(frozen=True)
class Workload:
    size: Size
    frames: int  # measured, after the warm-up
    targets: int
    masks_given: bool
    stereo: bool

    def __str__(self) -> str:
        frames = f"{self.frames} {'pairs' if self.stereo else 'frames'} of {self.size[0]} x {self.size[1]}"
        return f"{frames}, {self.targets} targets{', masks given' if self.masks_given else ''}"

    def boxes(self) -> list[Box]:
        """Scattered over the middle of the first frame."""
        centres = np.random.default_rng(0).uniform(0.3, 0.7, (self.targets, 2)) * self.size
        return [Box(x, y, TARGET_SIDE_PX, TARGET_SIDE_PX) for x, y in centres.tolist()]


class Clip:
    """Phantom frames, rendered beforehand so that rendering is not timed, and looped forwards and backwards."""

    def __init__(self, workload: Workload, rate_hz: float = FRAME_RATE_HZ) -> None:
        """They are stamped as by a camera of this rate. A slow one sees the scene in slow motion."""
        phantom = StereoPhantom(workload.size) if workload.stereo else Phantom(workload.size)
        channels = (4 if workload.masks_given else 3) * (2 if workload.stereo else 1)
        frame_bytes = workload.size[0] * workload.size[1] * channels
        count = min(WARM_UP_FRAMES + workload.frames, max(2, MAX_CLIP_BYTES // frame_bytes))
        self._rendered: list[Eyes] = []
        for index in range(count):
            eyes = phantom.frame(index * min(1, FRAME_RATE_HZ / rate_hz))
            exposures = eyes if isinstance(eyes, tuple) else (eyes,)
            self._rendered.append(tuple(eye.as_frame(with_mask=workload.masks_given) for eye in exposures))
        self._interval_ns = 1e9 / rate_hz
        self.bytes = count * frame_bytes

    def play(self, start: int, count: int) -> Iterator[Eyes]:
        """Stamps keep increasing when the clip reverses."""
        last, first_ns = len(self._rendered) - 1, self._rendered[0][0].stamp_ns
        for index in range(start, start + count):
            eyes = self._rendered[last - abs(index % (2 * last) - last)]
            delay_ns = first_ns + round(index * self._interval_ns) - eyes[0].stamp_ns
            yield tuple(replace(frame, stamp_ns=frame.stamp_ns + delay_ns) for frame in eyes)
