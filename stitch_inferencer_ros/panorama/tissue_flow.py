"""The tissue's own motion: the dense flow that is left between a frame and its memory once the frame is placed."""

from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Points, size_of
from stitch_inferencer_ros.core.imaging import eroded, reduced_mask, sampled, texture, where_nonzero
from stitch_inferencer_ros.panorama.mesh import projected

_MIN_SIDE_PX = 32  # DIS refuses less


class TissueFlow(NamedTuple):
    flow: Array  # from each pixel of a reduced frame to where the memory shows its tissue
    trust: Array  # from 0 to 1

    def steps(self, positions: Points, image_to_sheet: Matrix) -> tuple[Points, Array]:
        """The flow at positions on the sheet, in its pixels, and the trust there."""
        in_image = projected(np.linalg.inv(image_to_sheet), positions)
        flow, trust = sampled(self.flow, in_image), sampled(self.trust, in_image)
        return projected(image_to_sheet, in_image + flow) - positions, trust


class FlowMeter:
    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._dis.setFinestScale(0)
        self._dis.setPatchStride(6)
        self._dis.setGradientDescentIterations(8)

    def measure(self, image: Image, tissue: Mask, rendered: Image) -> TissueFlow | None:
        """`rendered` has twice the size of the reduced frame: averaged down, it is just as smooth."""
        size = size_of(image)
        if min(size) < _MIN_SIDE_PX:
            return None
        live, remembered = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (image, rendered))
        shared = tissue & reduced_mask(where_nonzero(remembered), max(size))
        textures = (texture(grey, shared, 9) for grey in (live, cv2.resize(remembered, size)))
        flow = self._dis.calc(*textures, None)  # type: ignore[call-overload]
        return TissueFlow(flow, cv2.boxFilter(eroded(shared, 1), cv2.CV_32F, (3, 3)) / 255)
