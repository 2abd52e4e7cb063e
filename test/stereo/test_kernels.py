import cv2
import numpy as np
import pytest

from stitch_inferencer_ros.core.imaging import pixel_grid
from stitch_inferencer_ros.kernels.semi_global import semi_global
from stitch_inferencer_ros.kernels.stereo import blur_alike, sample_known


@pytest.mark.parametrize(("first", "count", "shift"), [(0, 20, 7), (-12, 9, -6), (-5, 100, 3), (10, 6, 13)])
def test_the_search_finds_a_shift_in_any_range(first, count, shift):
    left = np.random.default_rng(0).integers(1, 256, (20, 75), np.uint8)
    found = semi_global(left, np.roll(left, -shift, axis=1), first, count)[:, 15:-15]
    np.testing.assert_allclose(found / 16 + first, shift, atol=0.4)


def test_the_blur_keeps_a_step_and_fills_a_hole():
    true = np.where(np.arange(40) < 20, 3, 9) * np.ones((30, 1))
    values, weights = np.random.default_rng(0).normal(true, 0.1).astype(np.float32), np.ones((30, 40), np.float32)
    values[10:14, 5:9], weights[10:14, 5:9] = 100, 0
    np.testing.assert_allclose(blur_alike(values, weights, 2.5, 1.5), true, atol=0.1)


@pytest.mark.parametrize("channels", [2, 5])
def test_sampling_is_bilinear_and_the_unknown_does_not_spread(channels):
    source = np.random.default_rng(0).random((12, 16, channels), np.float32)
    at = pixel_grid((15, 11)) + np.float32(0.25)
    np.testing.assert_allclose(sample_known(source, at), cv2.remap(source, at, None, cv2.INTER_LINEAR), atol=1e-5)
    source[5, 5] = np.nan
    assert np.argwhere(np.isnan(sample_known(source, at)[..., 0])).tolist() == [[5, 5]]
    assert np.isnan(sample_known(source, np.float32([[(-1, 0), (16, 3), (np.nan, 0), (1e30, -np.inf)]]))).all()
