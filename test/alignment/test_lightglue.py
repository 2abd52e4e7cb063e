import cv2
import numpy as np
import pytest

pytest.importorskip("torch")

from stitch_inferencer_ros.alignment.lightglue import LightGlueAligner
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.geometry import corners_of, transform
from stitch_inferencer_ros.phantom import Phantom
from support.devices import DEVICES, needs_tensorrt

SIZE = (320, 200)
ALL = np.full(SIZE[::-1], 255, np.uint8)
NO_GUESS = np.eye(3)


def make_aligner(device, backend="native", **align):
    runtime = {"device": device, "backend": backend}
    return LightGlueAligner(Config(preset="paper", align={"max_keypoints": 512, **align}, runtime=runtime))


@pytest.fixture(scope="module", params=[*DEVICES, pytest.param("tensorrt", marks=needs_tensorrt)])
def aligner(request, matcher_weights):
    return make_aligner("cuda", "tensorrt") if request.param == "tensorrt" else make_aligner(request.param)


@pytest.fixture(scope="module")
def scene():
    return Phantom((640, 400), tools=False, scope_radius=1).frame(0).image


def view(scene, angle_deg=0.0, scale=1.0, shift=(0, 0)):
    """A frame, and its `frame_to_scene`."""
    matrix = np.vstack([cv2.getRotationMatrix2D((160, 100), angle_deg, scale), [0, 0, 1]])
    matrix[:2, 2] += np.add((160, 100), shift)
    return cv2.warpPerspective(scene, matrix, SIZE, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR), matrix


def error_px(alignment, current_to_scene, reference_to_scene):
    true = transform(np.linalg.inv(reference_to_scene) @ current_to_scene, corners_of(SIZE))
    return np.linalg.norm(transform(alignment.current_to_reference, corners_of(SIZE)) - true, axis=1).mean()


def test_it_recovers_a_turn_a_zoom_and_a_shift(aligner, scene):
    (reference, reference_to_scene), (current, current_to_scene) = view(scene), view(scene, 4, 1.05, (9, -6))
    found = aligner.align(aligner.describe(current, ALL), aligner.describe(reference, ALL), NO_GUESS)
    assert error_px(found, current_to_scene, reference_to_scene) < 1
    assert 50 < found.inliers <= found.matches
    assert 0 < found.residual_px < 1


def test_real_tissue_is_aligned_too(aligner, real_data):
    scene = cv2.resize(cv2.imread(str(real_data / "stills/surgt_left.jpg"))[..., ::-1], (640, 512))
    (reference, reference_to_scene), (current, current_to_scene) = view(scene), view(scene, -3, 0.97, (12, 8))
    found = aligner.align(aligner.describe(current, ALL), aligner.describe(reference, ALL), NO_GUESS)
    assert error_px(found, current_to_scene, reference_to_scene) < 1


def test_a_masked_tool_that_stands_still_does_not_hold_the_fit_back(aligner, scene):
    (reference, reference_to_scene), (current, current_to_scene) = view(scene), view(scene, shift=(10, 0))
    current[:, 200:] = reference[:, 200:]
    tissue = ALL.copy()
    tissue[:, 185:] = 0
    features = aligner.describe(current, tissue)
    assert features.points[:, 0].max() < 185
    found = aligner.align(features, aligner.describe(reference, tissue), NO_GUESS)
    assert error_px(found, current_to_scene, reference_to_scene) < 1.5


def test_looking_ahead_changes_nothing_even_if_the_buffer_is_refilled(aligner, scene):
    image, buffer = view(scene)[0], view(scene, shift=(50, 0))[0]
    expected = aligner.describe(image, ALL).points
    aligner.prefetch(buffer)
    buffer[:] = image
    np.testing.assert_array_equal(aligner.describe(buffer, ALL).points, expected)


def test_frames_with_nothing_to_go_by_are_not_aligned(aligner, scene):
    image = view(scene)[0]
    good = aligner.describe(image, ALL)
    for empty in (aligner.describe(image, 0 * ALL), aligner.describe(image[:3, :5].copy(), ALL[:3, :5])):
        assert not aligner.can_align(empty)
        assert aligner.align(empty, good, NO_GUESS) is None
        assert aligner.search(good, empty) is None


def test_search_finds_a_distant_view_and_refuses_others(aligner, scene):
    (reference, reference_to_scene), (far, far_to_scene) = view(scene), view(scene, 15, 1.1, (110, 30))
    known = aligner.describe(reference, ALL)
    assert error_px(aligner.search(aligner.describe(far, ALL), known), far_to_scene, reference_to_scene) < 2
    unrelated = Phantom(SIZE, seed=5, tools=False, scope_radius=1).frame(0).image
    same_icon = unrelated.copy()
    same_icon[20:55, 20:65] = reference[20:55, 20:65]
    for image in (unrelated, same_icon, reference[:, ::-1].copy(), 0 * reference):
        assert aligner.search(aligner.describe(image, ALL), known) is None


def test_with_keyframes_a_minority_that_moves_otherwise_does_not_bend_the_fit(matcher_weights, scene):
    aligner = make_aligner("cpu", max_keyframes=8)
    (reference, reference_to_scene), (current, current_to_scene) = view(scene), view(scene, shift=(14, 0))
    current[:, 240:] = reference[:, 240:]
    found = aligner.align(aligner.describe(current, ALL), aligner.describe(reference, ALL), NO_GUESS)
    assert error_px(found, current_to_scene, reference_to_scene) < 1
    assert found.inliers < 0.9 * found.matches


def test_missing_or_wrong_weights_are_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("STITCH_INFERENCER_WEIGHTS", str(tmp_path))
    with pytest.raises(InputError, match=r"aliked-n16\.pth: weights not found .* `stitch-inferencer weights`"):
        make_aligner("cpu")
    (tmp_path / "aliked-n16.pth").write_text("<html>")
    with pytest.raises(InputError, match=r"aliked-n16\.pth: not the weights of ALIKED"):
        make_aligner("cpu")
