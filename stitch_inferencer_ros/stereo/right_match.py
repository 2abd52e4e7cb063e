"""Finds the tissue under a left-eye target in the right eye's image."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Points, Size, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.geometry import centre_of, transform, translation
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.stereo.rig import RectifiedEye, Rig

ROWS = 512

# In patch pixels.
RADII_PX = (14, 24, 40)  # a small window suits relief best; a larger one is tried where that shows too little
BAND_PX = 6  # either side of the epipolar line: the scope moves between the two exposures, and calibrations age
DETAIL_PX = 4.0  # coarser shading comes from the lighting, and differs between the eyes
SHEARS = (0.0, 0.25, -0.25)  # a steep surface is sheared between the two views

MIN_CORRELATION = 0.65
CORE_SIZE = (11, 11)
MIN_CORE_CORRELATION = 0.7
MIN_LEAD = 0.15  # in correlation, over the second-best peak
MIN_KNOWN_SHARE = 0.6
GLARE = 245
NOISE = 1.0  # grey levels


class _Match(NamedTuple):
    point: Points  # rectified
    correlation: float
    lead: float


def find_right_match(rig: Rig, left_image: Image, right_image: Image, box: Box, min_depth_m: float) -> Box:
    """The same box on the same tissue in the right eye. The images are whole tool-free frames.

    A wrong match would give a wrong depth from then on, so an uncertain one raises `InputError`.
    """
    step_px = patch_step_px(left_image)
    left, right = _Picture(rig.left, left_image, step_px), _Picture(rig.right, right_image, step_px)
    point = rig.left.rectify(np.array(box[:2]))
    reach_px = min(rig.disparity_px(min_depth_m), max(size_of(right_image)))
    for radius in RADII_PX:
        try:
            x, y = rig.right.unrectify(_verified_right_match(left, right, point, reach_px, radius))
            return box._replace(x=float(x), y=float(y))
        except InputError as error:
            doubt = error
    raise InputError(f"({box.x:.0f}, {box.y:.0f}) has no certain match in the right eye: {doubt}")


def patch_step_px(image: Image) -> float:
    """Frame pixels per patch pixel: a larger frame shows no finer tissue."""
    return max(1.0, min(size_of(image)) / ROWS)


class _Picture:
    def __init__(self, eye: RectifiedEye, image: Image, step_px: float) -> None:
        self._eye, self._image, self.step_px = eye, image, step_px

    def detail(self, centre: Points, size: Size, shear: float = 0.0) -> Array:
        """The fine texture around a rectified point, and 0 where the image is black (unknown) or glares."""
        colour = self._eye.patch(self._image, centre, size, self.step_px, shear)
        grey = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY).astype(np.float32)
        known = cv2.erode(((grey > 20) & (grey < GLARE)).astype(np.float32), np.ones((5, 5), np.uint8))
        fine, coarse = (
            cv2.GaussianBlur(grey * known, (0, 0), sigma) / (cv2.GaussianBlur(known, (0, 0), sigma) + 1e-6)
            for sigma in (0.8, DETAIL_PX)
        )
        detail = (fine - coarse) * known
        # Even out the contrast, or one strong edge, perhaps of a nearer organ, would decide the match.
        return detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), DETAIL_PX) + NOISE**2)


def _verified_right_match(left: _Picture, right: _Picture, point: Points, reach_px: float, radius: int) -> Points:
    window = (2 * radius + 1, 2 * radius + 1)
    templates = {shear: left.detail(point, window, shear) for shear in SHEARS}
    if np.mean(templates[0] != 0) < MIN_KNOWN_SHARE:
        raise InputError("too little tissue shows around it")
    matches = {shear: _search(template, right, point, -reach_px) for shear, template in templates.items()}
    shear, match = max(matches.items(), key=lambda entry: entry[1].correlation)
    if match.correlation < MIN_CORRELATION:
        raise InputError("nothing there looks like it (is it hidden there, or are the eyes swapped or miscalibrated?)")
    if match.lead < MIN_LEAD:
        raise InputError("several places there look like it")
    way_back = _search(right.detail(match.point, window, -shear), left, match.point, reach_px)
    if np.linalg.norm(way_back.point - point) > 3 * left.step_px:
        raise InputError("the best place there looks more like other tissue")
    right_match = _refined(templates[shear], right, match.point)
    if _correlation(left.detail(point, CORE_SIZE, shear), right.detail(right_match, CORE_SIZE)) < MIN_CORE_CORRELATION:
        raise InputError("its surroundings match, but not the spot itself (is it at an organ's edge, or blank?)")
    if point[0] <= right_match[0]:
        raise InputError("the best place there would lie beyond infinity (are the eyes swapped or miscalibrated?)")
    return right_match


def _search(template: Array, picture: _Picture, start: Points, reach_px: float) -> _Match:
    """The best place on the epipolar line from `start` to `reach_px` beside it."""
    places = (2 * math.ceil(abs(reach_px) / picture.step_px / 2) + 1, 2 * BAND_PX + 1)
    middle = start + np.array([reach_px / 2, 0])
    strip = picture.detail(middle, (places[0] + len(template) - 1, places[1] + len(template) - 1))
    scores = cv2.matchTemplate(strip, template, cv2.TM_CCORR_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    peaks = scores == cv2.dilate(scores, np.ones((5, 5), np.uint8))
    peaks[y, x] = False
    point = middle + (np.array([x, y]) - centre_of(places)) * picture.step_px
    return _Match(point, best, best - float(scores[peaks].max(initial=0)))


def _refined(template: Array, picture: _Picture, near: Points) -> Points:
    """To a fraction of a pixel. Sloping tissue is sheared and stretched from one eye to the other."""
    margin = 4
    size = (len(template) + 2 * margin, len(template) + 2 * margin)
    guess = translation(margin, margin)[:2].astype(np.float32)
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)
    everywhere = np.ones(size, np.uint8)
    try:
        _, warp = cv2.findTransformECC(
            template, picture.detail(near, size), guess, cv2.MOTION_AFFINE, until, everywhere, 1
        )
    except cv2.error:
        raise InputError("the best place there does not fit it") from None
    shift = transform(np.vstack([warp, [0, 0, 1]]), centre_of(size_of(template))) - centre_of(size)
    if np.linalg.norm(shift) > margin / 2:
        raise InputError("the best place there does not fit it")
    return near + shift * picture.step_px


def _correlation(first: Array, second: Array) -> float:
    return float(cv2.matchTemplate(first, second, cv2.TM_CCORR_NORMED)[0, 0])
