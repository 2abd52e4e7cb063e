"""The compiled loops against the same sums in OpenCV, on random arrays of awkward sizes."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stitch_inferencer_ros.kernels.cells import cells_of
from stitch_inferencer_ros.kernels.distance import distance_inside
from stitch_inferencer_ros.kernels.flow import dense_flow
from stitch_inferencer_ros.kernels.perspective import seen_through
from stitch_inferencer_ros.kernels.spread import spread
from stitch_inferencer_ros.kernels.stereo import match_profiles
from stitch_inferencer_ros.kernels.texture import NEUTRAL, texture
from stitch_inferencer_ros.kernels.warp import warp

sides = st.integers(1, 70)


def pushed_and_pulled(weighted, weight, smoothing):
    if min(weight.shape) <= 3:
        return np.full_like(weighted, weighted.sum(axis=(0, 1)) / (weight.sum() + 1e-6))
    coarse = pushed_and_pulled(cv2.pyrDown(weighted), cv2.pyrDown(weight), smoothing / 4)
    return (weighted + smoothing * cv2.pyrUp(coarse, dstsize=weight.shape[::-1])) / (weight + smoothing)[..., None]


@given(sides, sides, st.sampled_from([2, 3]))
def test_spreading_is_push_pull_interpolation(height, width, channels):
    random = np.random.default_rng(0)
    weight = (random.random((height, width)) - 0.5).clip(min=0).astype(np.float32)
    weighted = random.normal(size=(height, width, channels)).astype(np.float32) * weight[..., None]

    np.testing.assert_allclose(spread(weighted, weight, 0.05), pushed_and_pulled(weighted, weight, 0.05), atol=1e-4)


@given(sides, sides, st.sampled_from([3, 9, 31]))
def test_a_texture_is_the_valid_pixels_high_pass(height, width, window_px):
    random = np.random.default_rng(0)
    grey, valid = random.integers(60, 120, (height, width), np.uint8), random.random((height, width)) > 0.3
    sums = [
        cv2.boxFilter(plane, -1, (window_px,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT)
        for plane in (grey * valid.astype(float), valid.astype(float))
    ]
    local = sums[0] / np.maximum(sums[1], 1)
    detail = (grey - local) / (local + 16) * valid
    wanted = NEUTRAL + 20 * detail / max(np.abs(detail).sum() / max(valid.sum(), 1), 0.005)

    np.testing.assert_allclose(texture(grey, valid * np.uint8(255), window_px), wanted.clip(1, 255), atol=4.5)


@pytest.mark.parametrize(("flow_px", "trusted"), [(2, True), (0, False)])
def test_a_flow_is_trusted_where_it_explains_the_textures_and_only_valid_pixels_count(flow_px, trusted):
    live = np.random.default_rng(0).integers(90, 166, (32, 48), np.uint8)
    dense, valid = np.full((32, 48, 2), (flow_px, 0), np.float32), np.full((32, 48), 255, np.uint8)
    dense[:, :10], valid[:, :10] = 99, 0

    flow, confidence, mostly_valid = cells_of(dense, valid, live, np.roll(live, 2, axis=1))

    np.testing.assert_allclose(flow[:, 1:], np.broadcast_to((flow_px, 0), flow[:, 1:].shape), atol=1e-3)
    assert not confidence[:, :2].any()
    assert mostly_valid.all(axis=0).tolist() == [False] * 3 + [True] * 9
    assert (confidence[:, 4:-2] > 0.9).all() if trusted else not confidence.any()


@pytest.mark.parametrize("size", [(0, 0), (0, 4), (4, 0), (1, 1), (4, 4)])
@pytest.mark.parametrize("position", [-9, 9, 1e30, -np.inf, np.nan])
def test_a_warp_reads_nothing_beside_its_source(size, position):
    white = np.full((32, 32, 4), 255, np.uint8)
    target = np.ones((4, 4, 4), np.uint8)

    warp(white[8:, 8:][: size[1], : size[0]], np.full((3, 3, 2), position, np.float32), None, target)

    assert not target.any()


def test_an_array_of_the_wrong_kind_never_reaches_a_kernel():
    with pytest.raises(ValueError, match="uint8"):
        texture(np.zeros((8, 8), np.float32), np.zeros((8, 8), np.uint8), 3)
    with pytest.raises(ValueError, match=r"\(8, 8\)"):
        texture(np.zeros((8, 8), np.uint8), np.zeros((8, 7), np.uint8), 3)


def _blotches(size, seed=0):
    noise = np.random.default_rng(seed).normal(size=size[::-1])
    blotches = sum(sigma * cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (1, 3, 8))
    return (128 + 30 * blotches / blotches.std()).clip(0, 235).astype(np.uint8)


@pytest.mark.parametrize("step", [(0, 0), (0.3, -0.2), (-2.5, 1.4), (11.2, -6.7)])
@pytest.mark.parametrize("spacing_px", [4, 6, 8])
def test_a_flow_finds_a_step_whatever_the_brightness(step, spacing_px):
    other = _blotches((213, 121))
    one = cv2.warpAffine(other, np.c_[np.eye(2), step], (213, 121), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC) + 15

    errors_px = np.linalg.norm(dense_flow(one, other, spacing_px) - step, axis=2)[24:-24, 24:-24]

    assert np.percentile(errors_px, 95) < 0.15


def test_a_flow_keeps_the_edge_of_what_moves():
    other, front = _blotches((128, 96)), _blotches((128, 96), seed=1)
    one = other.copy()
    one[:, 64:], other[:, 67:] = front[:, 64:], front[:, 64:-3]

    across = dense_flow(one, other, 4)[..., 0].mean(axis=0)

    np.testing.assert_allclose(across[:58], 0, atol=0.2)
    np.testing.assert_allclose(across[70:-12], 3, atol=0.2)


@given(st.integers(8, 90), st.integers(8, 90), st.integers(1, 8), st.booleans())
def test_every_pixel_of_any_two_pictures_has_a_flow(height, width, spacing_px, blank):
    one, other = np.random.default_rng(0).integers(0, 1 if blank else 256, (2, height, width), np.uint8)

    flow = dense_flow(one, other, spacing_px)

    assert np.abs(flow).max() <= (0 if blank else 2 * max(height, width))


@given(sides, sides, st.sampled_from([0.5, 3, 8.2, 127]), st.sampled_from([0, 0.002, 0.3]))
def test_distances_are_exact_within_their_reach(height, width, reach_px, unset_share):
    mask = (np.random.default_rng(0).random((height, width)) >= unset_share) * np.uint8(200)
    rows, columns = np.indices(mask.shape)
    wanted = np.hypot(rows[..., None] - rows[mask == 0], columns[..., None] - columns[mask == 0])

    found = distance_inside(mask, reach_px)

    np.testing.assert_allclose(found, wanted.min(axis=2, initial=np.ceil(reach_px)), atol=1e-4)


@given(st.integers(2, 70), st.integers(2, 70), st.integers(0, 99))
def test_a_picture_and_its_mask_are_seen_as_opencv_sees_them(height, width, seed):
    random = np.random.default_rng(seed)
    grey, mask = _blotches((width, height)), (_blotches((width, height), seed=1) > 110) * np.uint8(255)
    matrix = np.eye(3) + random.normal(size=(3, 3)) * [[0.2, 0.2, 5], [0.2, 0.2, 5], [1e-3, 1e-3, 0]]
    flags = cv2.WARP_INVERSE_MAP

    new_grey, new_mask = seen_through(grey, mask, matrix, (50, 40))

    wanted = cv2.warpPerspective(grey, matrix, (50, 40), None, flags | cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
    np.testing.assert_allclose(new_grey, wanted, atol=3)
    assert np.mean(new_mask != cv2.warpPerspective(mask, matrix, (50, 40), flags=flags | cv2.INTER_NEAREST)) < 0.005


@pytest.mark.parametrize("entry", [0, np.nan, np.inf, 1e30])
def test_nothing_is_seen_through_a_matrix_that_leads_nowhere(entry):
    white = np.full((9, 9), 255, np.uint8)

    assert not seen_through(white, white, np.array([[0, 0, entry], [0, 0, entry], [0, 0, 0]]), (5, 5))[1].any()


@given(st.integers(0, 5), st.integers(3, 9), st.integers(0, 40))
def test_profiles_are_scored_by_their_changes_of_colour(count, taps, more):
    random = np.random.default_rng(0)
    own, other = (random.integers(0, 256, (count, length, 3), np.uint8) for length in (taps, taps + more))
    short, long = (strips[:, 2:].astype(float) - strips[:, :-2] for strips in (own, other))
    windows = np.lib.stride_tricks.sliding_window_view(long, taps - 2, axis=1).swapaxes(2, 3)
    energies = (windows**2 + short[:, None] ** 2).sum(axis=(2, 3))

    scores, perfect = match_profiles(own, other, 600)

    np.testing.assert_allclose(scores, 2 * (windows * short[:, None]).sum(axis=(2, 3)) / (energies + 600), atol=1e-5)
    np.testing.assert_allclose(perfect, match_profiles(own, own, 600)[0][:, 0], atol=1e-5)
