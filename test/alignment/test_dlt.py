import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stitch_inferencer_ros.alignment.dlt import weighted_dlt
from stitch_inferencer_ros.core.geometry import transform

TRUE = np.array([[1.1, -0.2, 30], [0.15, 0.9, -12], [1e-4, -2e-4, 1]])


def scattered(count, seed=0):
    return np.random.default_rng(seed).uniform(0, (854, 480), (count, 2))


@given(st.integers(4, 200), st.integers(0, 1000))
def test_exact_matches_give_the_homography_whatever_their_weights(count, seed):
    source, weights = scattered(count, seed), np.random.default_rng(seed).uniform(0.1, 1, count)
    found = weighted_dlt(source, transform(TRUE, source), weights)
    np.testing.assert_allclose(transform(found, scattered(10)), transform(TRUE, scattered(10)), atol=1e-3)


def test_a_wrong_match_bends_the_fit_by_its_confidence():
    source = scattered(30)
    target = transform(TRUE, source)
    target[0] += 40

    def error_px(confidence):
        found = weighted_dlt(source, target, np.array([confidence] + [1.0] * 29))
        return np.abs(transform(found, source[1:]) - target[1:]).mean()

    assert error_px(1.0) > 1
    assert error_px(0.01) < error_px(1.0) / 50


def test_it_is_the_fit_that_kornia_makes():
    kornia, torch = pytest.importorskip("kornia"), pytest.importorskip("torch")
    rng, source = np.random.default_rng(1), scattered(100)
    matches = source, transform(TRUE, source) + rng.normal(0, 2, source.shape), rng.uniform(0.1, 1, 100)
    expected = kornia.geometry.find_homography_dlt(*(torch.from_numpy(part)[None] for part in matches), solver="svd")
    np.testing.assert_allclose(
        transform(weighted_dlt(*matches), source), transform(expected[0].numpy(), source), atol=0.01
    )


LINE = np.linspace((0, 0), (100, 50), 20)


@pytest.mark.parametrize(
    ("source", "target"),
    [(scattered(3), scattered(3)), (LINE, LINE + 5), (scattered(20), LINE), (scattered(20), np.ones((20, 2)))],
    ids=["three matches", "a line", "onto a line", "onto a point"],
)
def test_matches_that_determine_nothing_give_nothing(source, target):
    assert weighted_dlt(source, target, np.ones(len(source))) is None
