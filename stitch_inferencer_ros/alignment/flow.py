"""Our aligner: the scope's motion, fitted to a dense motion field. It needs no weights and no GPU."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from stitch_inferencer_ros.alignment.aligner import Alignment, distance
from stitch_inferencer_ros.alignment.cell_matches import match_cells, textures
from stitch_inferencer_ros.alignment.fit import Fit, fit_homography, fit_similarity, held_back
from stitch_inferencer_ros.alignment.textured_frame import TexturedFrame
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix, Points, size_of
from stitch_inferencer_ros.core.geometry import is_distorted, transform
from stitch_inferencer_ros.core.imaging import eroded, sampled

# Shares of the common tissue that match. Unrelated frames reach 0.03, and 0.12 at the coarse scale.
_CLEAR = 0.6  # no other guess need be tried
_RECOGNISED = 0.4
_FOLLOWED = 0.15
_FOLLOWED_COARSELY = 0.3
# Shares of the frame that match.
_MIN_COVERAGE = 0.04
_RECOGNISED_COVERAGE = 0.12

_NEARLY_RIGHT = 0.012  # a `distance`
_MIN_DETAIL = 0.013  # of the brightness, at the coarse scale; any less is noise, or blur without a trace of tissue
_NEARLY_AS_FINE = 0.9  # of the side that is asked for: halving leaves as much
_WINDOW_PX = 16
_TOLERANCE_CELLS = 0.4
_NOISE_CELLS = 0.006


class FlowAligner:
    def __init__(self, config: Config) -> None:
        self.backends = {"aligner": "opencv on cpu"}
        self._side_px = config.align.working_side_px

    def prefetch(self, image: Image) -> None:
        """Everything here needs the mask."""

    def describe(self, image: Image, tissue: Mask, grey: Array | None = None) -> TexturedFrame:
        if grey is None or max(grey.shape) < _NEARLY_AS_FINE * min(self._side_px, max(image.shape)):
            grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        return TexturedFrame.of(grey, tissue, size_of(image), self._side_px)

    def can_align(self, features: TexturedFrame) -> bool:
        enough = cv2.countNonZero(features.inside) >= 2 * _MIN_COVERAGE * features.inside.size
        return enough and features.detail >= _MIN_DETAIL

    def align(self, current: TexturedFrame, reference: TexturedFrame, guess: Matrix) -> Alignment | None:
        """Flow is biased towards its guess. Unless that proves nearly right, it is measured from coarse to fine."""
        if (quick := self._measure(current, reference, guess)) and _agreement(quick) >= _CLEAR:
            quick = _at_rest_if_in_doubt(quick, np.eye(3))
            if distance(quick.current_to_reference, guess, current.frame_size) < _NEARLY_RIGHT:
                return quick
        tried: list[Alignment | None] = []
        for start in _guesses(current, reference, guess):
            tried.append(self._measure(current.coarse, reference.coarse, start, fit_similarity))
            if _agreement(tried[-1]) >= _CLEAR:
                break
        coarse = max(tried, key=_agreement)
        fine = self._measure(current, reference, coarse.current_to_reference if coarse else guess)
        if fine and _agreement(fine) >= max(_FOLLOWED, _agreement(coarse) / 2):
            return _at_rest_if_in_doubt(fine, np.eye(3))
        # Heavy blur leaves enough at the coarse scale to be matched, but not accurately.
        if coarse and _suffices_alone(coarse) and _equally_sharp(current, reference):
            return _at_rest_if_in_doubt(coarse, np.eye(3))
        return None

    def refine(self, current: TexturedFrame, reference: TexturedFrame, guess: Matrix) -> Alignment | None:
        found = self._measure(current, reference, guess, fit_similarity)
        if found is None or _agreement(found) < _RECOGNISED:
            return None
        # Over this longer time, a slow pull that passed for the scope's motion shows as what it is.
        return _at_rest_if_in_doubt(_at_rest_if_in_doubt(_polished(found, current, reference), guess), np.eye(3))

    def confirm(self, current: TexturedFrame, reference: TexturedFrame, guess: Matrix) -> Alignment | None:
        if found := self.refine(current, reference, guess):
            return found
        coarse = self._measure(current.coarse, reference.coarse, guess, fit_similarity)
        fine = self._measure(current, reference, coarse.current_to_reference if coarse else guess)
        if fine and _agreement(fine) >= max(_FOLLOWED, _agreement(coarse) / 2):
            found = fine
        elif _suffices_alone(coarse):
            found = coarse
        return found and _at_rest_if_in_doubt(found, guess)

    def search(self, current: TexturedFrame, reference: TexturedFrame) -> Alignment | None:
        """SIFT matches give a first alignment, and dense flow verifies it. Flow allows for tissue that has deformed."""
        guess = _guess_from_sift(current, reference)
        found = self._measure(current.coarse, reference.coarse, np.eye(3) if guess is None else guess, fit_similarity)
        for least in (_FOLLOWED_COARSELY, _RECOGNISED * 0.75):
            if found is None or _agreement(found) < least:
                return None
            found = self._measure(current, reference, found.current_to_reference)
        if not (found and found.cells) or found.cells.coverage < _RECOGNISED_COVERAGE:
            return None
        return _polished(found, current, reference) if _agreement(found) >= _RECOGNISED else None

    def _measure(
        self, current: TexturedFrame, reference: TexturedFrame, guess: Matrix, fit: Fit = fit_homography
    ) -> Alignment | None:
        if is_distorted(guess, current.frame_size, max_rotation_deg=180):
            return None
        matches = match_cells(current, reference, guess)
        if matches is None or matches.coverage < _MIN_COVERAGE:
            return None
        alignment = fit(*matches.pairs, current.frame_size, _TOLERANCE_CELLS * matches.cell_px)
        return alignment and replace(alignment, cells=matches)


def _agreement(alignment: Alignment | None) -> float:
    return alignment.agreement if alignment else 0.0


def _suffices_alone(coarse: Alignment | None) -> bool:
    """Coarse cells are few, so where the frames hardly overlap, a good share of them can match by chance."""
    cells = coarse and coarse.cells
    return bool(cells and cells.agreement >= _FOLLOWED_COARSELY and cells.coverage >= 2 * _MIN_COVERAGE)


def _equally_sharp(one: TexturedFrame, other: TexturedFrame) -> bool:
    return min(one.detail, other.detail) > 0.3 * max(one.detail, other.detail)


def _polished(alignment: Alignment, current: TexturedFrame, reference: TexturedFrame) -> Alignment:
    """The fit once more, to Lucas-Kanade at twice the field's resolution: a keyframe passes its error on for good."""
    assert alignment.cells
    size, to_frame = size_of(current.grey), np.linalg.inv(current.frame_to_working)
    to_reference = alignment.current_to_reference @ to_frame
    live, warped, shared = textures(current, reference, to_reference, size)
    points, origins = alignment.cells.pairs
    points, starts = transform(current.frame_to_working, points), transform(np.linalg.inv(to_reference), origins)
    points, starts = points.astype(np.float32), starts.astype(np.float32)
    clear = sampled(eroded(shared, _WINDOW_PX // 2), points[None], cv2.INTER_NEAREST)[0] > 0
    if clear.sum() < len(points) / 4:
        return _refitted(alignment, *alignment.cells.pairs)
    moved, converged, _ = cv2.calcOpticalFlowPyrLK(
        live,
        warped,
        points[clear],
        starts[clear],
        winSize=(_WINDOW_PX,) * 2,
        maxLevel=0,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.01),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    found = converged.ravel() > 0
    return _refitted(alignment, transform(to_frame, points[clear][found]), transform(to_reference, moved[found]))


def _refitted(alignment: Alignment, current: Points, reference: Points) -> Alignment:
    matches = alignment.cells
    assert matches
    fitted = fit_homography(current, reference, matches.frame_size, _TOLERANCE_CELLS * matches.cell_px)
    return replace(fitted, cells=matches) if fitted else alignment


def _at_rest_if_in_doubt(alignment: Alignment, rest: Matrix) -> Alignment:
    assert alignment.cells
    noise_px = _NOISE_CELLS * alignment.cells.cell_px
    matrix = held_back(alignment.current_to_reference, rest, *alignment.cells.pairs, noise_px)
    return replace(alignment, current_to_reference=matrix)


def _guesses(current: TexturedFrame, reference: TexturedFrame, first: Matrix) -> Iterator[Matrix]:
    """The cheapest first."""
    yield first
    yield np.eye(3)
    if (matched := _guess_from_sift(current, reference)) is not None:
        yield matched


def _guess_from_sift(current: TexturedFrame, reference: TexturedFrame) -> Matrix | None:
    (points, descriptors), (known_points, known_descriptors) = current.sift_features, reference.sift_features
    if descriptors is None or known_descriptors is None or len(known_points) < 2:
        return None
    nearest = cv2.BFMatcher(cv2.NORM_L2).knnMatch(descriptors, known_descriptors, k=2)
    pairs = np.array(
        [(best.queryIdx, best.trainIdx) for best, next_ in nearest if best.distance < 0.85 * next_.distance]
    )
    if len(pairs) < 4:
        return None
    similarity, inliers = cv2.estimateAffinePartial2D(
        points[pairs[:, 0]], known_points[pairs[:, 1]], ransacReprojThreshold=0.02 * max(current.frame_size)
    )
    return None if similarity is None or inliers.sum() < 4 else np.vstack([similarity, [0, 0, 1]])
