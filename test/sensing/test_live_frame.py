import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stitch_inferencer_ros.sensing.live_frame import LiveFrame

SIZES = (160, 120), (320, 240), (448, 336), (640, 512), (854, 480), (880, 660), (1300, 1024)


@given(st.sampled_from(SIZES), st.integers(0, 40), st.randoms())
def test_nothing_beyond_the_margin_is_hidden(size, margin_px, random):
    mask = np.zeros(size[::-1], np.uint8)
    for thickness in (1, 2, 30):
        cv2.line(mask, *([random.randrange(side) for side in size] for _ in range(2)), 255, thickness)
    hidden = LiveFrame(np.zeros((*mask.shape, 3), np.uint8), mask, 960, margin_px).hidden
    distance_px = cv2.distanceTransform(~mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    assert np.array_equal(hidden == 255, mask > 0)
    assert distance_px[hidden > 0].max() <= margin_px * size[1] / 480
