"""Where the black around a picture ends, measured along a few rows and columns."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from stitch_inferencer_ros.arrays import Array, Image, Points

LINES = 24  # rows, and as many columns
BLACK = 24  # video black is 0 or 16, plus noise
GLOW = 56  # stray light beside a bright rim stays below this


@dataclass(frozen=True, eq=False)
class Rim:
    """Where scan lines first meet the picture. Lines that stay black are left out."""

    points: Points
    side: Array  # where each line came from: 0 left, 1 right, 2 top, 3 bottom
    is_step: Array  # false where the picture reaches the frame's edge, or fades in
    softness_px: Array  # from a step's middle to its top


def scan_rim(image: Image) -> Rim:
    height, width = image.shape[:2]
    rows, columns = _spread(height), _spread(width)
    across, down = _brightness(image[rows]), cv2.transpose(_brightness(image.take(columns, axis=1)))
    lines = np.zeros((4 * LINES, max(width, height)), np.uint8)
    for side, block in enumerate((across, cv2.flip(across, 1), down, cv2.flip(down, 1))):
        lines[side * LINES : (side + 1) * LINES, : block.shape[1]] = block
    found, depth, is_step, softness_px = _first_steps(lines, reach=max(3, min(width, height) // 120))
    left, right, top, bottom = depth.reshape(4, LINES)
    x = np.concatenate([left, width - 1 - right, columns, columns])
    y = np.concatenate([rows, rows, top, height - 1 - bottom])
    return Rim(np.column_stack([x, y])[found], np.flatnonzero(found) // LINES, is_step[found], softness_px[found])


@lru_cache(maxsize=8)
def _spread(length: int) -> Array:
    """Closer together near the ends, where a large circle clips only the corners."""
    angles = np.pi * (np.arange(LINES) + 1) / (LINES + 1)
    return np.rint((1 - np.cos(angles)) / 2 * (length - 1)).astype(int)


def _brightness(pixels: Image) -> Array:
    """The strongest channel, since dark tissue is still red."""
    red, green, blue = cv2.split(pixels)
    return cv2.max(red, cv2.max(green, blue))


def _first_steps(lines: Array, reach: int) -> tuple[Array, Array, Array, Array]:
    """For each line: whether it meets the picture, how far in, whether by a step from black, and how soft that is."""
    run = 3 * reach  # noise and the strokes of burnt-in text are shorter
    padded = cv2.copyMakeBorder(lines, 0, 0, 2 * reach, 2 * run, cv2.BORDER_REPLICATE)
    ahead = cv2.erode(padded, np.ones((1, run), np.uint8), anchor=(0, 0))[:, 2 * reach :]
    behind = padded[:, : -2 * reach]
    # The picture starts where it stays well above what came before, or above any glow.
    needed = np.clip(cv2.convertScaleAbs(behind, alpha=1.5, beta=6), np.uint8(BLACK), np.uint8(GLOW))
    lit = ahead > needed
    line, start = np.arange(len(lines)), lit.argmax(axis=1)

    profile = padded[line[:, None], np.minimum(start[:, None] + np.arange(2 * reach + run), padded.shape[1] - 1)]
    low, high = profile[:, :1].astype(np.float32), profile[:, -reach:].min(axis=1, keepdims=True)
    quarter, half, most = ((profile >= low + share * (high - low)).argmax(axis=1) for share in (0.25, 0.5, 0.75))
    is_step = (high > 1.5 * low + 6)[:, 0] & (low[:, 0] < GLOW)
    depth = np.where(is_step, start - 2 * reach + half - 0.5, start)
    return lit[line, start], depth, is_step, most - quarter
