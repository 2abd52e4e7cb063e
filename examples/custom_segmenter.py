"""A segmenter of your own: here, one that tells fat from other tissue by its colour.

    stitch-inferencer run video.mp4 --out run --save labels --model examples/custom_segmenter.py:FatSegmenter

The name after the colon is called without arguments. It returns a torch module, or any callable like this one.
"""

import numpy as np

MIN_YELLOWNESS = 0.25


class FatSegmenter:
    # All optional, as are `mean`, `std` and `channel_order`. The `segmentation.*` settings override them.
    input_size = (320, 192)
    class_names = ("other", "fat")
    class_colours = ("steelblue", "gold")

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        """From N x 3 x H x W (RGB in 0-1) to N x classes x H x W. A pixel's highest score wins."""
        red, green, blue = batch[:, 0], batch[:, 1], batch[:, 2]
        yellowness = (green - blue) / (red + 0.05)
        return np.stack([np.full_like(yellowness, MIN_YELLOWNESS), yellowness], axis=1)
