"""The inside of a trocar, as a scope sees it on its way in or out. Training sets hold only a few such frames."""

import cv2
import numpy as np
from numpy.random import Generator

from stitch_inferencer_ros.core.arrays import Image, Mask, Size
from stitch_inferencer_ros.training.augmentation import log_uniform, smooth_noise

_UNROLLED: Size = (64, 128)  # along the tube, and around it


def synthetic_port(size: Size, rng: Generator) -> tuple[Image, Mask]:
    """The tube's wall around an opening, and its opacity."""
    scratches = smooth_noise(_UNROLLED, (2, int(rng.integers(6, 60))), rng) - 0.5
    rings = smooth_noise(_UNROLLED, (int(rng.integers(4, 30)), 2), rng) - 0.5
    brighter_nearby = np.linspace(rng.uniform(0.3, 1), rng.uniform(1, 1.8), _UNROLLED[0], dtype=np.float32)
    shading = brighter_nearby * (1 + log_uniform(rng, 0.03, 0.3) * scratches + rng.uniform(0.05, 0.5) * rings)
    colour = rng.uniform(90, 220) * rng.normal((1, 0.95, 1.03), 0.025)
    unrolled = np.clip(shading[..., None] * colour, 0, 255).astype(np.uint8)

    centre = (rng.uniform(0, 1, 2) * size).tolist()
    wrapped = np.concatenate([unrolled, unrolled[::-1]])  # mirrored, so that it closes without a seam
    flags = cv2.WARP_INVERSE_MAP | cv2.WARP_FILL_OUTLIERS | cv2.INTER_LINEAR
    wall = cv2.warpPolar(wrapped, size, centre, 1.05 * float(np.hypot(*size)), flags)
    opening = 2 * log_uniform(rng, 0.15, 0.8) * min(size) * rng.uniform(0.8, 1.2, 2)
    opacity = cv2.ellipse(np.full(size[::-1], 255, np.uint8), (centre, opening.tolist(), 0), 0, cv2.FILLED)
    return wall, opacity
