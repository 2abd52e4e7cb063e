"""What the right eye adds to a masked left frame."""

from dataclasses import replace

import cv2

from stitch_inferencer_ros.config.stereo import StereoConfig
from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import TOOL, Frame
from stitch_inferencer_ros.core.records import Pairing, SensedFrame, timed
from stitch_inferencer_ros.core.rig import Rig
from stitch_inferencer_ros.stereo.depth import DepthMeter


class DepthSensor:
    """Give it the frames in order. The rig may change between them."""

    def __init__(self, config: StereoConfig) -> None:
        self._config = config
        self._meter: DepthMeter | None = None

    def read(
        self, left: SensedFrame, right: Frame | None, rig: Rig | None, problem: str = "", for_tips: bool = True
    ) -> SensedFrame:
        """`problem` says why there is no rig. With `for_tips`, a pair that shows a tool passes its pictures on."""
        pairing = Pairing(rig, right.stamp_ns, right.frame_id, problem) if right else Pairing(rig, problem=problem)
        if rig is None or right is None:
            return replace(left, pairing=pairing)
        if self._meter is None or self._meter.rig is not rig:
            self._meter = DepthMeter(rig, self._config)
        try:
            with timed(left.stage_ms, "depth"):
                depth = self._meter(left.frame, left.mask, right)
                if for_tips and not depth.fault and (left.mask[::8, ::8] == TOOL).any():
                    pairing = replace(pairing, pictures=self._reduced(left.frame.image, right.image))
                return replace(left, pairing=pairing, depth=depth)
        except InputError as error:
            return replace(left, pairing=replace(pairing, problem=str(error)))

    def _reduced(self, left: Image, right: Image) -> tuple[Image, Image]:
        """Finer than the depth's: a tip has only its outline to be matched by, where tissue has a whole window."""
        step = round(max(left.shape) / (2 * self._config.working_side_px))
        if step <= 1:
            return left, right
        return cv2.resize(left, None, fx=1 / step, fy=1 / step), cv2.resize(right, None, fx=1 / step, fy=1 / step)
