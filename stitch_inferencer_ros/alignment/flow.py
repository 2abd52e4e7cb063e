"""Our aligner: sparse optical flow on the tissue's texture. It needs no weights and no GPU."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from stitch_inferencer_ros.alignment.aligner import Alignment
from stitch_inferencer_ros.alignment.fit import MIN_INLIERS, fit_homography
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Points, Size, size_of
from stitch_inferencer_ros.core.geometry import is_distorted, resizing, transform
from stitch_inferencer_ros.core.imaging import NEUTRAL, detail_share, eroded, reduced, reduced_mask, sampled, texture

# Lengths are in working pixels.
_WINDOW = (16, 16)
_TOLERANCE = 2.0
_CORNERS = 150
_COARSER = 3
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02)
# A window that differs from its match by more than this share of its own contrast shows something else.
_MAX_MISMATCH = 0.8


@dataclass(frozen=True, eq=False)
class TexturedFrame:
    grey: Array  # at the working size
    tissue: Mask
    frame_size: Size

    @cached_property
    def texture(self) -> Array:
        return texture(cv2.GaussianBlur(self.grey, (3, 3), 0), eroded(self.tissue, 2), 13)

    @cached_property
    def clear(self) -> Mask:
        """Where a window holds tissue only."""
        return eroded(self.tissue, _WINDOW[0] // 2 + 1)

    @cached_property
    def coarse(self) -> "TexturedFrame":
        """For tissue whose finest detail is noise, or the pattern of a fibre scope."""
        side_px = max(self.grey.shape) // _COARSER
        grey = reduced(cv2.GaussianBlur(self.grey, (0, 0), _COARSER / 2), side_px)
        return TexturedFrame(grey, reduced_mask(self.tissue, side_px), self.frame_size)

    @cached_property
    def frame_to_working(self) -> Matrix:
        return resizing(self.frame_size, size_of(self.grey))

    @cached_property
    def corners(self) -> Points:
        """Picked at half the working size, which is four times cheaper and favours texture over noise."""
        coarse, clear = cv2.pyrDown(self.texture), np.ascontiguousarray(self.clear[::2, ::2])
        spacing = 0.6 * np.sqrt(cv2.countNonZero(clear) / _CORNERS)
        found = cv2.goodFeaturesToTrack(coarse, _CORNERS, 0.001, spacing, mask=clear, blockSize=5)
        return np.empty((0, 2), np.float32) if found is None else 2 * found[:, 0]

    @cached_property
    def corner_contrast(self) -> Array:
        x, y = self.corners.astype(int).T
        return cv2.blur(cv2.absdiff(self.texture, np.full_like(self.texture, NEUTRAL)), _WINDOW)[y, x]

    @cached_property
    def sift_features(self) -> tuple[Points, Array | None]:
        """SIFT positions in frame pixels and their descriptors. Slow, so only a search asks for them."""
        keypoints, descriptors = cv2.SIFT.create(500, contrastThreshold=0.02).detectAndCompute(self.texture, self.clear)
        return self.to_frame(np.reshape([keypoint.pt for keypoint in keypoints], (-1, 2))), descriptors

    def to_frame(self, points: Points) -> Points:
        return transform(np.linalg.inv(self.frame_to_working), points)

    def shows(self, points: Points) -> Array:
        return sampled(self.clear, points.astype(np.float32)[None], cv2.INTER_NEAREST)[0] > 0


class FlowAligner:
    def __init__(self, config: Config) -> None:
        self.backends = {"aligner": "opencv on cpu"}
        self._side_px = config.align.working_side_px

    def prefetch(self, image: Image) -> None:
        """Everything here needs the mask."""

    def describe(self, image: Image, tissue: Mask) -> TexturedFrame:
        grey = reduced(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), self._side_px)
        return TexturedFrame(grey, reduced_mask(tissue, self._side_px), size_of(image))

    def prepare_as_reference(self, features: TexturedFrame) -> None:
        _ = features.corner_contrast

    def can_align(self, features: TexturedFrame) -> bool:
        return len(features.corners) >= MIN_INLIERS

    def align(self, current: TexturedFrame, reference: TexturedFrame, guess: Matrix) -> Alignment | None:
        fine = self._follow(current, reference, guess, min_agreement=0.3)
        if fine or not _equally_sharp(current, reference):
            return fine
        return self._follow(current.coarse, reference.coarse, guess, min_agreement=0.4)

    def search(self, current: TexturedFrame, reference: TexturedFrame) -> Alignment | None:
        """SIFT matches give a first alignment, and optical flow verifies it."""
        guess = _guess_from_sift(current, reference)
        confirmed = None if guess is None else self._follow(current, reference, guess, min_agreement=0.4)
        if confirmed is None or confirmed.inliers < 2 * MIN_INLIERS:
            return None
        return self._follow(current, reference, confirmed.current_to_reference, min_agreement=0.5)

    def _follow(
        self, current: TexturedFrame, reference: TexturedFrame, guess: Matrix, min_agreement: float
    ) -> Alignment | None:
        """Track the reference's corners into the current frame, first warped by the guess to undo roll and zoom."""
        if is_distorted(guess, current.frame_size, max_rotation_deg=180) or not self.can_align(reference):
            return None
        to_current = current.frame_to_working @ np.linalg.inv(reference.frame_to_working @ guess)
        expected = current.shows(transform(to_current, reference.corners))
        corners = reference.corners[expected]
        if len(corners) < MIN_INLIERS:
            return None

        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = size_of(reference.texture)
        warped = cv2.warpPerspective(current.texture, to_current, size, flags=flags, borderValue=(NEUTRAL,))
        moved, converged, mismatch = cv2.calcOpticalFlowPyrLK(
            reference.texture, warped, corners, corners.copy(), winSize=_WINDOW, maxLevel=3, criteria=_STOP
        )
        found = transform(to_current, moved)
        mismatch[converged == 0] = np.inf  # OpenCV leaves these uninitialised
        alike = mismatch.ravel() < _MAX_MISMATCH * reference.corner_contrast[expected]
        matched = alike & current.shows(found)

        tolerance_px = _TOLERANCE / current.frame_to_working[0, 0]
        pairs = current.to_frame(found[matched]), reference.to_frame(corners[matched])
        alignment = fit_homography(*pairs, current.frame_size, tolerance_px)
        return alignment if alignment and alignment.inliers >= min_agreement * len(corners) else None


def _equally_sharp(*frames: TexturedFrame) -> bool:
    """Heavy blur leaves enough at the coarse scale to be matched, but not accurately."""
    sharpness = [detail_share(frame.coarse.grey, frame.coarse.tissue) for frame in frames]
    return min(sharpness) > 0.7 * max(sharpness)


def _guess_from_sift(current: TexturedFrame, reference: TexturedFrame) -> Matrix | None:
    (points, descriptors), (known_points, known_descriptors) = current.sift_features, reference.sift_features
    if descriptors is None or known_descriptors is None or len(known_points) < 2:
        return None
    nearest = cv2.BFMatcher(cv2.NORM_L2).knnMatch(descriptors, known_descriptors, k=2)
    pairs = np.array(
        [(best.queryIdx, best.trainIdx) for best, next_ in nearest if best.distance < 0.8 * next_.distance]
    )
    if len(pairs) < 5:
        return None
    tolerance_px = 3 * _TOLERANCE / current.frame_to_working[0, 0]
    similarity, inliers = cv2.estimateAffinePartial2D(
        points[pairs[:, 0]], known_points[pairs[:, 1]], ransacReprojThreshold=tolerance_px
    )
    return None if similarity is None or inliers.sum() < 5 else np.vstack([similarity, [0, 0, 1]])
