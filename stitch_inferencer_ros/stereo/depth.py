"""Dense depth from each pair of frames. `DepthMeter.__call__` is the whole algorithm."""

from dataclasses import replace

import cv2
import numpy as np

from stitch_inferencer_ros.config.stereo import StereoConfig
from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Size, size_of
from stitch_inferencer_ros.core.frames import TISSUE, Frame
from stitch_inferencer_ros.core.glare import glints
from stitch_inferencer_ros.core.imaging import at_most, eroded, pixel_grid, reduced, reduced_mask, where_equal
from stitch_inferencer_ros.core.rig import Rig
from stitch_inferencer_ros.core.spatial import Depth
from stitch_inferencer_ros.kernels.stereo import sample_known
from stitch_inferencer_ros.stereo.blind_eye import blind_eye
from stitch_inferencer_ros.stereo.disparity import Disparity, Picture, match
from stitch_inferencer_ros.stereo.exposure import ExposureOffset
from stitch_inferencer_ros.stereo.faults import BENT, Matches, RigCheck
from stitch_inferencer_ros.stereo.rectification import CELL_PX, Rectification, Window

_BLACK = 10
_MIN_DISPARITY_PX = 0.5  # of the working size
_CHANCE = 0.08  # of the tissue: unrelated pictures match on half as much
_MOSTLY = 0.7  # of the matches: if more are bent, the rest is too little to carry the pose
_SAMPLE_STEP = 12  # cells between the matches that the rig is checked on


class DepthMeter:
    """Give it the pairs in order. Some may be left out."""

    def __init__(self, rig: Rig, config: StereoConfig | None = None) -> None:
        self.rig = rig
        self._config = config or StereoConfig()
        self._sizes: tuple[Size, Size] | None = None

    def __call__(self, left: Frame, left_mask: Mask, right: Frame) -> Depth:
        """Raises `InputError` if the rig was made for frames of another size."""
        self._prepare(size_of(left.image), size_of(right.image))
        rectification, side_px = self._rectification, self._config.working_side_px
        images = reduced(left.image, side_px), reduced(right.image, side_px)
        greys = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images]
        tissue = reduced_mask(where_equal(left_mask, TISSUE), side_px)

        # A tool in the right eye needs no mask: it matches no tissue.
        left_picture = _picture(rectification.left, images[0], greys[0], eroded(tissue, 1))
        right_picture = _picture(rectification.right, images[1], greys[1], eroded(~at_most(greys[1], _BLACK), 1))
        x, y, sigma = self._exposure_offset(left_picture, left.stamp_ns, right.stamp_ns)
        nearest = rectification.shift_at_infinity + rectification.shift_at_1_m / self._config.min_depth_m
        found = match(left_picture, right_picture, rectification.shift_at_infinity, nearest, y)
        disparity = found._replace(shift=found.shift + x, sigma=np.sqrt(found.sigma**2 + sigma**2))

        z_m, sigma_m, bent = self._in_metres(disparity, tissue)
        fault, off_line_px = self._check(greys, tissue, z_m, self._matches(disparity))
        matched = np.count_nonzero(np.isfinite(z_m))
        if matched <= _CHANCE * z_m.size * cv2.countNonZero(tissue) / tissue.size:
            fault, bent[:] = blind_eye(greys, tissue) or fault, True
        elif np.count_nonzero(bent) > _MOSTLY * matched:
            fault = fault or blind_eye(greys, tissue) or BENT
        spoilt = bent | bool(fault)
        z_m[spoilt] = sigma_m[spoilt] = np.nan
        return Depth(self._camera, z_m, sigma_m, off_line_px, fault)

    def _prepare(self, left: Size, right: Size) -> None:
        if (left, right) != self._sizes:
            self.rig.check_sizes(left, right)
            self._rectification = Rectification(self.rig, left, right, self._config.working_side_px)
            self._exposure_offset = ExposureOffset()
            self._check = RigCheck(self.rig, left, right, self._config.trust_eye_order)
            self._camera, self._sizes = replace(self.rig.left_camera, size=left), (left, right)

    def _in_metres(self, disparity: Disparity, tissue: Mask) -> tuple[Array, Array, Array]:
        """On the left frame's cells: the depth, its sigma, and where it is bent."""
        rectification = self._rectification
        planes = cv2.merge([disparity.shift, disparity.sigma, disparity.bent.astype(np.float32)])
        shift, sigma, bent = cv2.split(sample_known(planes, rectification.cells))
        pixels = shift - np.float32(rectification.shift_at_infinity)
        pixels[(pixels < _MIN_DISPARITY_PX) | (cv2.resize(tissue, size_of(pixels)) < 128)] = np.nan
        z_m = rectification.z_per_depth * np.float32(rectification.shift_at_1_m) / pixels
        return z_m, z_m * sigma / pixels, (bent > 0.5) & np.isfinite(z_m)

    def _matches(self, disparity: Disparity) -> Matches:
        """An even sample, in the frames' own pixels."""
        cells = np.s_[_SAMPLE_STEP // 2 :: _SAMPLE_STEP, _SAMPLE_STEP // 2 :: _SAMPLE_STEP]
        known = np.isfinite(disparity.shift[cells])
        left = CELL_PX * (pixel_grid(size_of(disparity.shift))[cells][known] + 0.5) - 0.5
        right = left + np.column_stack([-disparity.shift[cells][known], disparity.off_line[cells][known]])
        return Matches(self._rectification.left.in_frame(left), self._rectification.right.in_frame(right))


def _picture(window: Window, image: Image, grey: Array, shown: Mask) -> Picture:
    return Picture(window(grey), cv2.threshold(window(shown & ~glints(image)), 254, 255, 0)[1])
