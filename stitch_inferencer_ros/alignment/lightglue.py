"""The paper's aligner: ALIKED keypoints, LightGlue matches and a confidence-weighted DLT."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from stitch_inferencer_ros.alignment.aligner import Alignment
from stitch_inferencer_ros.alignment.dlt import MIN_MATCHES, weighted_dlt
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Points, size_of
from stitch_inferencer_ros.core.geometry import is_distorted, transform
from stitch_inferencer_ros.runtime.devices import require, torch_device

if TYPE_CHECKING:
    from stitch_inferencer_ros.alignment.lightglue_matcher import Keypoints, Matches

INLIER_SHARE_OF_SIDE = 1 / 200  # a match is an inlier within this share of the frame's longer side

# What a verified alignment needs. LightGlue finds dozens of matches between unrelated frames, and some agree by chance.
MIN_INLIERS = 30
MIN_INLIER_SHARE = 0.5
MIN_COVERED_SHARE = 0.03  # of the frame, by the inliers' convex hull


class LightGlueAligner:
    def __init__(self, config: Config) -> None:
        purpose = "align.aligner=lightglue"
        device = torch_device(config.runtime, purpose)
        require("kornia", purpose)
        from stitch_inferencer_ros.alignment.lightglue_matcher import KeypointMatcher

        self._matcher = KeypointMatcher(config.align.max_keypoints, device, config.runtime)
        # The paper uses every match unverified. With keyframes, one wrong fit would stay in the map.
        self._verify_always = config.align.max_keyframes > 0
        self.backends = {"aligner": f"ALIKED and LightGlue, {self._matcher.backend}"}

    def prefetch(self, image: Image) -> None:
        self._matcher.prefetch(image)

    def describe(self, image: Image, tissue: Mask, grey: Array | None = None) -> "Keypoints":
        return self._matcher.find(image, cv2.resize(tissue, size_of(image), interpolation=cv2.INTER_NEAREST_EXACT))

    def can_align(self, features: "Keypoints") -> bool:
        return len(features.points) >= (MIN_INLIERS if self._verify_always else MIN_MATCHES)

    def align(self, current: "Keypoints", reference: "Keypoints", guess: Matrix) -> Alignment | None:
        """LightGlue needs no guess."""
        if self._verify_always:
            return self.search(current, reference)
        if not (self.can_align(current) and self.can_align(reference)):
            return None
        matches = self._matcher.match(current, reference)
        matrix = weighted_dlt(matches.source, matches.target, matches.confidence)
        return None if matrix is None else _measured(matrix, matches, _tolerance_px(reference))

    def refine(self, current: "Keypoints", reference: "Keypoints", guess: Matrix) -> Alignment | None:
        return self.search(current, reference)

    confirm = refine

    def search(self, current: "Keypoints", reference: "Keypoints") -> Alignment | None:
        if min(len(current.points), len(reference.points)) < MIN_INLIERS:
            return None
        matches = self._matcher.match(current, reference)
        agreed = _consensus(matches, _tolerance_px(reference))
        if agreed.sum() < max(MIN_INLIERS, MIN_INLIER_SHARE * len(agreed)):
            return None
        source = matches.source[agreed]
        matrix = weighted_dlt(source, matches.target[agreed], matches.confidence[agreed])
        if matrix is None or is_distorted(matrix, current.frame_size, max_rotation_deg=180):
            return None
        return _measured(matrix, matches, _tolerance_px(reference)) if _spread_out(source, current) else None


def _tolerance_px(keypoints: "Keypoints") -> float:
    return INLIER_SHARE_OF_SIDE * max(keypoints.frame_size)


def _consensus(matches: "Matches", tolerance_px: float) -> Array:
    if len(matches.source) >= MIN_INLIERS:
        matrix, flags = cv2.findHomography(matches.source, matches.target, cv2.RANSAC, tolerance_px)
        if matrix is not None:
            return flags.ravel() > 0
    return np.zeros(len(matches.source), bool)


def _spread_out(points: Points, keypoints: "Keypoints") -> bool:
    width, height = keypoints.frame_size
    return cv2.contourArea(cv2.convexHull(points.astype(np.float32))) >= MIN_COVERED_SHARE * width * height


def _measured(matrix: Matrix, matches: "Matches", tolerance_px: float) -> Alignment:
    """The paper accepts a fit without inliers; its residual is then taken over all matches."""
    errors_px = np.hypot(*(transform(matrix, matches.source) - matches.target).T)
    inliers_px = errors_px[errors_px < tolerance_px]
    residual_px = np.sqrt(np.mean(np.square(inliers_px if len(inliers_px) else errors_px)))
    return Alignment(matrix, len(errors_px), len(inliers_px), float(residual_px))
