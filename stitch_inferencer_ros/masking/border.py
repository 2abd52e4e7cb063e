"""The black around the scope's view. Real circles wander and zoom."""

import math
from dataclasses import replace

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, size_of
from stitch_inferencer_ros.core.frames import BORDER, TISSUE
from stitch_inferencer_ros.core.geometry import Rect
from stitch_inferencer_ros.core.imaging import where_equal
from stitch_inferencer_ros.masking.ellipse import fit_ellipse
from stitch_inferencer_ros.masking.rim import LINES, VIDEO_BLACK, Rim, scan_rim

PAPER_THRESHOLD = 15
PAPER_INSET_PX = 4  # the rim itself would give keypoints that never move

_TURN = np.linspace(0, 2 * np.pi, 120, endpoint=False)
_UNIT_CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])


def robust_border(image: Image) -> Mask:
    """BORDER outside the scope's circle and on black bars, and everywhere in a black frame."""
    mask = np.full(image.shape[:2], BORDER, np.uint8)
    rim = scan_rim(image)
    if len(rim.points) < LINES // 2:
        return mask
    frame, tolerance_px = Rect.of(size_of(image)), max(1.5, min(mask.shape) / 300)
    box, rim = _without_bars(rim, frame, tolerance_px)
    ellipse = fit_ellipse(rim, tolerance_px)
    if ellipse is None and not box.empty and (black := _darkest_corner(image[box.slices])) <= VIDEO_BLACK:
        # Some black is unexplained: look again, for a rim of very dark tissue.
        dim_box, rim = _without_bars(scan_rim(image, black), frame, tolerance_px)
        box, ellipse = box & dim_box, fit_ellipse(rim, tolerance_px)
    if box.empty:
        return mask
    if ellipse is None:
        mask[box.slices] = TISSUE
        return mask
    inset_px = _inset_px(rim.softness_px[ellipse.on_rim]) + tolerance_px / 2
    outline = ellipse.centre - box[:2] + np.maximum(ellipse.radii - inset_px, 0) * _UNIT_CIRCLE
    cv2.fillConvexPoly(mask[box.slices], np.rint(16 * outline).astype(np.int32), TISSUE, shift=4)
    return mask


def paper_border(image: Image) -> Mask:
    """BORDER outside an ellipse fitted to the outline of the pixels with grey over 15."""
    mask = np.full(image.shape[:2], BORDER, np.uint8)
    lit = cv2.threshold(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), PAPER_THRESHOLD, 255, cv2.THRESH_BINARY)[1]
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return mask
    # The hull bridges the notch that a dark tool cuts. The frame's own edge is no part of the scope's ellipse.
    hull = cv2.convexHull(max(outlines, key=cv2.contourArea))[:, 0]
    free = hull[((hull > 0) & (hull < np.array(size_of(image)) - 1)).all(axis=1)]
    if len(free) < 5:
        return no_border(image)
    centre, axes, angle = cv2.fitEllipse(free)
    if not all(2 * PAPER_INSET_PX < axis < 10 * max(mask.shape) for axis in axes):
        return no_border(image)
    cv2.ellipse(mask, (centre, [axis - 2 * PAPER_INSET_PX for axis in axes], angle), TISSUE, cv2.FILLED)
    # A dark corner in a frame with no round border fits an ellipse that leaves much of the picture out.
    kept = cv2.countNonZero(cv2.subtract(lit, cv2.threshold(mask, 0, 255, cv2.THRESH_BINARY)[1]))
    return mask if kept > 0.8 * cv2.countNonZero(lit) else no_border(image)


def no_border(image: Image) -> Mask:
    return np.full(image.shape[:2], TISSUE, np.uint8)


def field_of(border: Mask) -> Rect:
    """The rectangle around all that is not border, or the whole frame if that is next to nothing."""
    field = Rect.bounding(where_equal(border, TISSUE))
    return field if min(field.size) > 1 else Rect.of(size_of(border))


def _without_bars(rim: Rim, frame: Rect, tolerance_px: float) -> tuple[Rect, Rim]:
    """The frame less its pillar or letter boxes, and the rim less the steps that lie on these."""
    inward = np.where(rim.side % 2, -1, 1)
    place = inward * np.where(rim.side < 2, rim.points[:, 0], rim.points[:, 1])
    deeper, same_side = place - place[:, None], rim.side == rim.side[:, None]
    in_line = same_side & rim.is_step & (np.abs(deeper) <= tolerance_px / 1.5)
    outside = same_side & (deeper < -2 * tolerance_px)
    support = in_line.sum(axis=1) - outside.sum(axis=1)

    limits = [frame.left, frame.right, frame.top, frame.bottom]
    for side in set(rim.side[support >= LINES // 3].tolist()):
        members = in_line[np.where(rim.side == side, support, 0).argmax()]
        inset_px = min(_inset_px(rim.softness_px[members]), 1.5 * tolerance_px)  # bars are sharp; more is texture
        first = math.ceil(place[members].max() + inset_px)
        limits[side] = 1 - first if side % 2 else first
    left, right, top, bottom = limits
    box = Rect(left, top, right, bottom) & frame
    x, y = rim.points.T
    clearance_px = np.min([x - box.left, box.right - 1 - x, y - box.top, box.bottom - 1 - y], axis=0)
    return box, replace(rim, is_step=rim.is_step & (clearance_px > tolerance_px))


def _inset_px(softness_px: Array) -> float:
    """How far inside a step's middle the picture has its full brightness."""
    return 0.5 + float(np.sort(softness_px)[len(softness_px) // 2])


def _darkest_corner(image: Image) -> int:
    ends = (slice(4), slice(-4, None))
    return round(min(max(cv2.mean(image[rows, columns])) for rows in ends for columns in ends))
