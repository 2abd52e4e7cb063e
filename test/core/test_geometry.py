import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stitch_inferencer_ros.core.geometry import (
    Rect,
    is_distorted,
    local_scale,
    resizing,
    transform,
    translation,
)
from support.stitching import SIZE, about_centre

sides = st.integers(1, 4000)


@given(sides, sides, sides, sides)
def test_resizing_takes_edge_to_edge(width, height, new_width, new_height):
    edges = transform(resizing((width, height), (new_width, new_height)), [[-0.5, -0.5], [width - 0.5, height - 0.5]])
    np.testing.assert_allclose(edges, [[-0.5, -0.5], [new_width - 0.5, new_height - 0.5]], atol=1e-6)


def test_resizing_agrees_with_opencv():
    ramp = np.tile(np.arange(40, dtype=np.float32), (4, 1))
    shown = cv2.resize(ramp, (100, 4))[0, 50]
    assert transform(resizing((40, 4), (100, 4)), [shown, 0])[0] == pytest.approx(50)


@given(st.floats(-180, 180), st.floats(0.1, 10))
def test_local_scale_of_a_similarity(degrees, scale):
    assert local_scale(about_centre(degrees, scale), (7, 9)) == pytest.approx(scale)


@pytest.mark.parametrize(
    ("matrix", "distorted"),
    [
        (translation(900, -900), False),
        (about_centre(14), False),
        (about_centre(-16), True),
        (about_centre(scale=1.9), False),
        (about_centre(scale=2.1), True),
        (about_centre(scale=0.49), True),
        ([[1, 0.25, 0], [0, 1, 0], [0, 0, 1]], False),
        ([[1, 0.3, 0], [0, 1, 0], [0, 0, 1]], True),
        (np.diag([-1, 1, 1]), True),
        ([[1, 0, 0], [0, 1, 0], [-1 / 300, 0, 1]], True),
        (-np.eye(3), False),
        (np.zeros((3, 3)), True),
        (np.full((3, 3), np.nan), True),
    ],
)
def test_distortion_limits(matrix, distorted):
    assert is_distorted(np.array(matrix, float), SIZE) is distorted


def test_rectangles():
    assert Rect.around(Rect(2, 3, 10, 20).corners) == (2, 3, 10, 20)
    assert Rect(0, 0, 5, 5) & Rect(3, -2, 9, 4) == (3, 0, 5, 4)
    assert Rect(0, 0, 5, 5) | Rect(3, -2, 9, 4) == (0, -2, 9, 5)
    assert (Rect(0, 0, 5, 5) & Rect(5, 0, 9, 5)).empty
