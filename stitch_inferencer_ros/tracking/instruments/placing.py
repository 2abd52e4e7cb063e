"""Places an instrument in metres, by finding its outline in the right eye's picture. That eye needs no mask.

Only the outline lies at the depth of the axis: markings are a radius nearer, and highlights slide over steel.
Disparities are in the pixels of the two pictures.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stitch_inferencer_ros.core.arrays import Array, Image, Points
from stitch_inferencer_ros.core.imaging import sampled
from stitch_inferencer_ros.core.rig import RIG_SIGMA, RectifiedEye, Rig
from stitch_inferencer_ros.kernels.stereo import match_profiles
from stitch_inferencer_ros.tracking.instruments.tracker import Sighted

_POINTS, _SECTIONS = 96, 8
_LENGTH = 0.5  # of the picture's width: the part of a shaft that is matched
_TAPS, _INSET = 7, 1.0  # each point's profile along its row, and how far inside the outline its middle is
_MASK_ERROR = -4, 14  # by which a mask may be too wide
_NOISE = 600.0  # a profile with less energy says little
_SLOPES = -0.15, 0.4  # of the disparity along a shaft, away from its tip
_NEAR = 2  # a point's own match is this near its line
_STEEP = 0.3  # the sine from a row at which an edge counts fully; at half of it, a shaft has no known axis
_MIN_SCORE = 0.6  # of a perfect one: unrelated pictures reach up to this, and true matches begin just above
_RIVAL = 0.8
_END = 2.0  # radii: the part that belongs to the tip, which a wrist may turn off the shaft's line
_LEAST_SIGMA, _ALIKE = 0.25, 4  # of a disparity, and the neighbours that share one error
_USUAL_SPEED, _SPEED_SIGMA = 0.2, 0.3  # in widths a second, and of a measured speed
_MAX_SIGMA = 0.1  # of the distance
_MAX_AXIS_SIGMA = 0.15  # radians


class Eyes(NamedTuple):
    rig: Rig
    pictures: tuple[Image, Image]
    step_px: int  # frame pixels for each of theirs
    offset_s: float  # by which the right one is later
    off_line_px: float
    min_depth_m: float


class Placed(NamedTuple):
    tip_m: Array
    axis: Array | None
    sigma_m: float


def place(sighted: Sighted, eyes: Eyes) -> Placed | None:
    shaft, instrument, rig, step = sighted.shaft, sighted.instrument, eyes.rig, eyes.step_px
    assert instrument
    tip_px, width = np.array([instrument.x, instrument.y]), eyes.pictures[0].shape[1]
    reach = float(shaft.coordinates(tip_px)[0])
    outline = shaft.outline[shaft.coordinates(shaft.outline)[0] > reach - _LENGTH * width * step]
    if len(outline) < 2 * _SECTIONS:
        return None
    outline = outline[:: -(-len(outline) // _POINTS)]
    radius_px = float(shaft.radius_at(reach))
    inwards = shaft.entry + np.minimum(shaft.coordinates(outline)[0], reach - radius_px)[:, None] * shaft.direction
    inwards = (inwards - outline) / (np.hypot(*(inwards - outline).T)[:, None] + 1e-6)
    insets = _to_edge(eyes.pictures[0], (outline + 0.5) / step - 0.5, inwards)
    on_axis = shaft.entry + np.array([[reach], [reach / 2]]) * shaft.direction
    rectified = rig.left.rectify(np.vstack([tip_px, on_axis, outline + step * (insets[:, None] + _INSET) * inwards]))
    (tip, front, rear), points = rectified[:3], rectified[3:]
    behind = (points - front) @ (rear - front) / math.dist(rear, front) / step

    # The instrument moves between the exposures. Where the outline runs along a row, only the tissue would match.
    moved = np.zeros((2, 2)) if sighted.speeds is None else sighted.speeds * eyes.offset_s
    scores, perfect = _scores(
        eyes, points, points + moved[0] + (behind * step / reach)[:, None] * (moved[1] - moved[0])
    )
    steep = np.minimum(np.abs(inwards @ rig.left.eye_to_rectified[0, :2]) / _STEEP, 1)
    scores *= steep[:, None]
    if (line := _best_line(scores, behind)) is None:
        return None
    line, covariance = _fitted(*_peaks(scores, line[0] + line[1] * behind), behind, line)
    disparity, variance = line[0], covariance[0, 0]
    if not 1 <= disparity < scores.shape[1]:
        return None
    counted = behind < _END * radius_px / step if shaft.tip is not None else np.isfinite(behind)
    if shaft.tip is not None:
        turn = round(line[0] * 2 * _END * radius_px / rig.left.focal_px)
        if (end := _off_the_line(scores[counted], line[0] + line[1] * behind[counted], turn)) is None:
            return None
        disparity, variance = disparity + end[0], end[1] + min(variance, (line[1] * radius_px / step) ** 2)
    matched = _around(scores[counted], disparity + line[1] * behind[counted], 1)[0].max(axis=1)
    if disparity < 1 or matched.sum() <= _MIN_SCORE * (perfect * steep)[counted].sum():
        return None

    # What is off across the rows moves a slanted edge along them.
    slant = abs(inwards[counted].prod(axis=1).sum()) / ((inwards[counted, 0] ** 2).sum() + 1e-6)
    late = _USUAL_SPEED * width * eyes.offset_s if sighted.speeds is None else _SPEED_SIGMA * np.hypot(*moved[0]) / step
    variance += _LEAST_SIGMA**2 + (slant * np.nan_to_num(eyes.off_line_px) / step) ** 2 + late**2 * (1 + slant**2)
    tip_m = rig.position_m(tip, disparity * step)
    # An end that points away from the scope shows its rim, not its middle.
    axis, distance_m = _axis(eyes, front, rear, line, covariance), math.hypot(*tip_m)
    rim_px = radius_px / 2 * (0.5 if axis is None else axis @ tip_m / distance_m) ** 2
    across_px = math.hypot(instrument.sigma_px, rim_px, step * np.median(insets))
    share = math.hypot(math.sqrt(variance) / disparity, RIG_SIGMA, across_px / rig.left.focal_px)
    return Placed(tip_m, axis, share * distance_m) if share < _MAX_SIGMA else None


def _to_edge(picture: Image, outline: Points, inwards: Points) -> Array:
    """How far inside each point the colour changes most. Along a mask that is too wide, only tissue would match."""
    insets = np.arange(_MASK_ERROR[0] - 1, _MASK_ERROR[1] + 2)
    at = (outline[:, None] + insets[:, None] * inwards[:, None]).astype(np.float32)
    colours = sampled(picture, at, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    changes = cv2.blur(colours[:, 2:] - colours[:, :-2], (3, 5))  # neighbours share an edge, but no texture
    return insets[1:-1][np.einsum("ntc,ntc->nt", changes, changes).argmax(axis=1)]


def _scores(eyes: Eyes, left: Points, right: Points) -> tuple[Array, Array]:
    """Points x disparities: how alike the changes of colour along both rows are. With each point's perfect score."""
    most = min(eyes.rig.disparity_px(eyes.min_depth_m) / eyes.step_px, eyes.pictures[0].shape[1] / 2)
    own = _strips(eyes.rig.left, eyes.pictures[0], eyes.step_px, left, _TAPS)
    return match_profiles(
        own, _strips(eyes.rig.right, eyes.pictures[1], eyes.step_px, right, _TAPS + int(most)), _NOISE
    )


def _strips(eye: RectifiedEye, picture: Image, step_px: int, points: Points, count: int) -> Image:
    """The colours for `count` changes leftwards along each rectified row. The first `_TAPS` are around the point."""
    knots, cubic = _cubic(count)
    pixels = (eye.unrectify(points[:, None] + knots[:, None] * (step_px, 0)) + 0.5) / step_px - 0.5
    at = cv2.merge([along @ cubic for along in cv2.split(pixels.astype(np.float32))])
    return sampled(picture, at, borderMode=cv2.BORDER_REPLICATE)


@lru_cache(maxsize=4)
def _cubic(count: int) -> tuple[Array, Array]:
    """A lens bends a row smoothly, so a cubic stands for it: its four knots, and their weights along a strip."""
    offsets = (_TAPS + 1) / 2 - np.arange(count + 2)
    knots = np.linspace(offsets[0], offsets[-1], 4)
    return knots, (np.vander(offsets, 4) @ np.linalg.inv(np.vander(knots))).T.astype(np.float32)


def _best_line(scores: Array, behind: Array) -> Array | None:
    """The disparity at the tip, and its slope. A straight line in space has a straight line of disparities."""
    length, count = max(np.ptp(behind), 1), scores.shape[1]
    members = np.minimum((behind - behind.min()) / length * _SECTIONS, _SECTIONS - 1).astype(int) == np.c_[:_SECTIONS]
    middles = members @ behind / np.maximum(members.sum(axis=1), 1)
    sections = cv2.dilate(members.astype(np.float32) @ scores.clip(0) ** 2, np.ones((1, 3)))
    slopes = np.arange(*_SLOPES, 2 / length)
    shifts = np.rint(slopes[:, None] * middles).astype(int).clip(-count, count) + count
    shifted = sliding_window_view(cv2.copyMakeBorder(sections, 0, 0, count, count, cv2.BORDER_CONSTANT), count, axis=1)
    totals = shifted[np.arange(_SECTIONS), shifts].sum(axis=1)
    slope, disparity = np.unravel_index(totals.argmax(), totals.shape)
    elsewhere = np.abs(np.arange(count) - disparity) > 0.1 * count
    best = totals[slope, disparity]
    if totals[slope, elsewhere].max(initial=0) > _RIVAL * best:
        return None
    return np.array([disparity, slopes[slope]])


def _around(scores: Array, expected: Array, reach: int) -> tuple[Array, Array]:
    """Each point's scores within `reach` of a disparity, and the disparities that they are of."""
    columns = np.rint(expected).astype(int)[:, None] + np.arange(-reach, reach + 1)
    return np.take_along_axis(scores, columns.clip(0, scores.shape[1] - 1), axis=1), columns


def _peaks(scores: Array, expected: Array) -> tuple[Array, Array]:
    """Each point's own disparity, and its weight: a sharp and high peak counts most."""
    near, columns = _around(scores, expected, _NEAR + 1)
    rows, best = np.arange(len(near)), near[:, 1:-1].argmax(axis=1) + 1
    before, peak, after = (near[rows, best + shift].astype(float) for shift in (-1, 0, 1))
    sharpness = np.maximum(2 * peak - before - after, 1e-6)
    weights = (peak >= np.maximum(before, after)) * sharpness * peak.clip(0) ** 2 + 1e-9
    return columns[rows, best] + ((after - before) / (2 * sharpness)).clip(-1, 1), weights


def _fitted(disparities: Array, weights: Array, behind: Array, line: Array) -> tuple[Array, Array]:
    """The line through them, and its covariance."""
    design, robust = np.column_stack([np.ones_like(behind), behind]), weights
    for _ in range(3):
        inverse = np.linalg.inv((design.T * robust) @ design + 1e-9 * np.eye(2))
        line = inverse @ (design.T * robust) @ disparities
        misses = disparities - design @ line
        robust = weights / (1 + (misses / (2 * _LEAST_SIGMA)) ** 2)
    spread = (design.T * robust**2) @ design * (np.average(misses**2, weights=robust) + _LEAST_SIGMA**2)
    return line, _ALIKE * inverse @ spread @ inverse


def _off_the_line(scores: Array, expected: Array, reach: int) -> tuple[float, float] | None:
    """How far the end's disparity is from the shaft's line, and the variance of that."""
    if not len(scores):
        return None
    totals = (_around(scores, expected, reach)[0].clip(0) ** 2).mean(axis=0)
    # The tissue just behind the end matches too, so it takes clear evidence to leave the line.
    shift = totals.argmax() - reach if _RIVAL * totals.max() > totals[max(0, reach - 1) : reach + 2].max() else 0
    disparities, weights = _peaks(scores, expected + shift)
    offset = np.average(disparities - expected, weights=weights)
    scatter = np.average((disparities - expected - offset) ** 2, weights=weights) + _LEAST_SIGMA**2
    return offset, scatter * _ALIKE * (weights**2).sum() / weights.sum() ** 2 + (offset / 2) ** 2


def _axis(eyes: Eyes, front: Points, rear: Points, line: Array, covariance: Array) -> Array | None:
    """Unknown where the shaft lies along the rows."""
    if abs(rear[1] - front[1]) < _STEEP / 2 * math.dist(front, rear):
        return None
    length, axes = math.dist(front, rear) / eyes.step_px, []
    for slope in line[1], line[1] + math.sqrt(covariance[1, 1]):
        if min(line[0], line[0] + slope * length) < 1:
            return None
        ends = (
            eyes.rig.position_m(at, (line[0] + slope * far) * eyes.step_px) for at, far in ((front, 0), (rear, length))
        )
        axis = np.subtract(*ends)
        axes.append(axis / math.hypot(*axis))
    return axes[0] if math.dist(*axes) < _MAX_AXIS_SIGMA else None
