import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stitch_inferencer_ros.alignment.fit import fit_homography
from stitch_inferencer_ros.core.geometry import transform, translation
from support.stitching import SIZE, about_centre, error_px

POINTS = np.random.default_rng(0).uniform((0, 0), SIZE, (120, 2))


@given(st.floats(-170, 170), st.floats(0.7, 1.4), st.floats(-60, 60), st.floats(-1e-4, 1e-4), st.integers(0, 99))
def test_a_known_motion_is_recovered_among_outliers(degrees, scale, shift, tilt, seed):
    true = translation(shift, -shift) @ about_centre(degrees, scale) @ np.array([[1, 0, 0], [0, 1, 0], [tilt, 0, 1]])
    random = np.random.default_rng(seed)
    moved = transform(true, POINTS) + random.normal(0, 0.1, POINTS.shape)
    moved[:40] += random.uniform(10, 80, (40, 2))
    alignment = fit_homography(POINTS, moved, SIZE, tolerance_px=3)
    assert error_px(alignment.current_to_reference, true) < 0.15
    assert (alignment.matches, alignment.inliers) == (120, 80)
    assert alignment.residual_px == pytest.approx(0.14, abs=0.06)


@pytest.mark.parametrize(
    ("current", "reference"),
    [
        pytest.param(POINTS[:5], POINTS[:5], id="few"),
        pytest.param(POINTS * (1, 0), POINTS * (1, 0), id="on a line"),
        pytest.param(POINTS, POINTS * (-1, 1), id="mirrored"),
        pytest.param(POINTS, POINTS * 0, id="collapsed"),
        pytest.param(POINTS, POINTS * 3, id="too strong a zoom"),
        pytest.param(POINTS, POINTS[::-1], id="unrelated"),
        pytest.param(POINTS, POINTS * np.nan, id="not finite"),
    ],
)
def test_what_no_camera_does_is_refused(current, reference):
    assert fit_homography(current, reference, SIZE, tolerance_px=3) is None
