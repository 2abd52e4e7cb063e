"""Where the black around a picture ends, measured along a few rows and columns."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Points

LINES = 24  # rows, and as many columns
VIDEO_BLACK = 24  # 16, plus noise
GLOW = 56  # stray light beside a bright rim stays below this
_QUARTERS = np.array([0.25, 0.5, 0.75], np.float32)[:, None, None]


@dataclass(frozen=True, eq=False)
class Rim:
    """Where scan lines first meet the picture. Lines that stay black are left out."""

    points: Points
    side: Array  # where each line came from: 0 left, 1 right, 2 top, 3 bottom
    is_step: Array  # false where the picture reaches the frame's edge, or fades in
    softness_px: Array  # from a step's middle to its top


def scan_rim(image: Image, black: int | None = None) -> Rim:
    """Knowing the border's own brightness, `black`, it also finds picture that is darker than video black."""
    height, width = image.shape[:2]
    rows, columns = _spread(height), _spread(width)
    across = _brightness(image[rows])
    down = _brightness(cv2.remap(image, _column_pixels(width, height), np.empty(0), cv2.INTER_NEAREST))
    lines = np.zeros((4 * LINES, max(width, height)), np.uint8)
    for side, block in enumerate((across, cv2.flip(across, 1), down, cv2.flip(down, 1))):
        lines[side * LINES : (side + 1) * LINES, : block.shape[1]] = block
    lines, floor = (lines, VIDEO_BLACK) if black is None else (np.maximum(lines, black) - black, 0)
    found, depth, is_step, softness_px = _first_steps(lines, floor, reach=max(3, min(width, height) // 120))
    left, right, top, bottom = depth.reshape(4, LINES)
    x = np.concatenate([left, width - 1 - right, columns, columns])
    y = np.concatenate([rows, rows, top, height - 1 - bottom])
    return Rim(np.array([x, y]).T[found], found.nonzero()[0] // LINES, is_step[found], softness_px[found])


@lru_cache(maxsize=8)
def _spread(length: int) -> Array:
    """Closer together near the ends, where a large circle clips only the corners."""
    angles = np.pi * (np.arange(LINES) + 1) / (LINES + 1)
    return np.rint((1 - np.cos(angles)) / 2 * (length - 1)).astype(int)


@lru_cache(maxsize=8)
def _column_pixels(width: int, height: int) -> Array:
    """For `remap`, which gathers columns several times faster than NumPy."""
    return np.dstack(np.meshgrid(_spread(width), np.arange(height), indexing="ij")).astype(np.int16)


def _brightness(pixels: Image) -> Array:
    """The strongest channel, since dark tissue is still red."""
    red, green, blue = cv2.split(pixels)
    return cv2.max(red, cv2.max(green, blue))


def _first_steps(lines: Array, floor: int, reach: int) -> tuple[Array, Array, Array, Array]:
    """For each line: whether it meets the picture, how far in, whether by a step from black, and how soft that is."""
    run = 3 * reach  # noise and the strokes of burnt-in text are shorter
    padded = cv2.copyMakeBorder(lines, 0, 0, 2 * reach, 2 * run, cv2.BORDER_REPLICATE)
    ahead = cv2.erode(padded, np.ones((1, run), np.uint8), anchor=(0, 0))[:, 2 * reach :]
    behind = padded[:, : -2 * reach]
    # The picture starts where it stays well above what came before, or above any glow.
    needed = cv2.threshold(cv2.convertScaleAbs(behind, alpha=1.5, beta=6), GLOW, 0, cv2.THRESH_TRUNC)[1]
    lit = cv2.threshold(ahead, floor, 0, cv2.THRESH_TOZERO)[1] > needed
    line, start = np.arange(len(lines)), lit.argmax(axis=1)

    profile = padded.take(line * padded.shape[1] + start + np.arange(2 * reach + run)[:, None], mode="clip")
    low, high = profile[0].astype(np.float32), profile[-reach:].min(axis=0)
    quarter, half, most = (profile >= (low + _QUARTERS * (high - low)).astype(np.uint8)).argmax(axis=1)
    is_step = (high > 1.5 * low + 6) & (low < GLOW)
    depth = np.where(is_step, start - 2 * reach + half - 0.5, start)
    return lit[line, start], depth, is_step, most - quarter
