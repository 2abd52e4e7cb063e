"""The torch form of each pixel operation is held equal to the OpenCV form."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("torch")

from stitch_inferencer_ros.alignment.keyframes import Keyframe
from stitch_inferencer_ros.alignment.locator import Locator
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.frames import TISSUE, TOOL
from stitch_inferencer_ros.mapping.map import Map
from stitch_inferencer_ros.mapping.sighting import Sighting
from stitch_inferencer_ros.phantom import Phantom
from stitch_inferencer_ros.rendering.mesh import Mesh, nodes, projected
from stitch_inferencer_ros.rendering.pixels import CpuPixels
from stitch_inferencer_ros.rendering.torch_pixels import TorchPixels
from stitch_inferencer_ros.runtime.background import BackgroundWorker
from stitch_inferencer_ros.sensing.live_frame import LiveFrame
from support.devices import DEVICES, torch

SIZE = (101, 75)
CPU = CpuPixels()


@pytest.fixture(scope="module", params=DEVICES)
def pixels(request):
    return TorchPixels(torch.device(request.param))


def picture(seed):
    """A smooth image, and which of it is known."""
    coarse = np.random.default_rng(seed).integers(0, 256, (8, 10, 4), np.uint8)
    smooth = cv2.resize(coarse, SIZE, interpolation=cv2.INTER_CUBIC)
    return smooth[..., :3].copy(), np.where(smooth[..., 3] > 70, 255, 0).astype(np.uint8)


def warp(angle, scale, shift, tilt, gain=None, size=(90, 83)):
    matrix = np.vstack([cv2.getRotationMatrix2D((45, 40), angle, scale), [tilt, -tilt, 1]])
    matrix[:2, 2] += shift
    positions = projected(matrix, nodes(size))
    gains = (
        None
        if gain is None
        else np.float32(gain * np.random.default_rng(0).uniform(0.8, 1.2, (*positions.shape[:2], 3)))
    )
    return Mesh(size, positions, gains)


def difference(tensor, array):
    return np.abs(tensor.cpu().numpy().astype(int) - array)


def test_upload_erase_and_download(pixels):
    results = []
    for form in (pixels, CPU):
        buffer = form.upload(*picture(0))
        form.erase(buffer[10:40, 20:70], picture(1)[1][:30, :50].copy())
        results.append(form.download(buffer))
    assert 0.2 < results[1].any(axis=2).mean() < 0.9
    np.testing.assert_array_equal(*results)


@given(
    st.floats(-180, 180),
    st.floats(0.5, 2),
    st.floats(-200, 200),
    st.floats(-1e-3, 1e-3),
    st.none() | st.floats(0.7, 1.6),
)
def test_sample(pixels, angle, scale, shift, tilt, gain):
    mesh = warp(angle, scale, shift, tilt, gain)
    error = difference(pixels.sample(pixels.upload(*picture(0)), mesh), CPU.sample(CPU.upload(*picture(0)), mesh))
    assert error.max() <= 4
    assert error.mean() < 0.6


def test_a_shift_by_whole_pixels_changes_no_colour(pixels):
    image, known = picture(0)
    shifted = pixels.sample(pixels.upload(image, known), warp(0, 1, 5, 0, size=(90, 60)))
    np.testing.assert_array_equal(shifted.cpu().numpy(), np.dstack([image, known])[5:65, 5:95])


@pytest.mark.parametrize("whole", [False, True])
def test_draw_into_a_slice(pixels, whole):
    mesh = warp(0, 1, 5.25, 0, size=(70, 50))
    expected, target = CPU.upload(*picture(0)), pixels.upload(*picture(0))
    CPU.draw(expected[10:60, 20:90], CPU.upload(*picture(1)), mesh, whole)
    pixels.draw(target[10:60, 20:90], pixels.upload(*picture(1)), mesh, whole)
    assert difference(target, expected).max() <= 1
    assert difference(target, CPU.upload(*picture(0))).max() > 100


def test_lay_and_show_by_a_share(pixels):
    mesh, (image, _), results = warp(0, 1, 5, 0, size=(70, 50)), picture(1), []
    for form in (pixels, CPU):
        target, shown = form.upload(*picture(0)), image[:50, :70].copy()
        form.lay(target[10:60, 20:90], form.upload(image, image[..., 0].copy()), mesh)
        form.show(target, mesh, shown, picture(2)[0][:50, :70, 0].copy())
        results.append(np.r_[form.download(target).ravel(), shown.ravel()].astype(int))
    assert np.abs(results[0] - results[1]).max() <= 2
    assert np.abs(shown - image[:50, :70].astype(int)).max() > 50


def test_mix_into_a_slice(pixels):
    source, keep = (CPU.sample(CPU.upload(*picture(seed)), warp(20, 1, 0, 0, size=(70, 50))) for seed in (1, 2))
    expected, target = CPU.upload(*picture(0)), pixels.upload(*picture(0))
    CPU.mix(expected[10:60, 20:90], source, keep)
    source, keep = (torch.from_numpy(array).to(target.device) for array in (source, keep))
    pixels.mix(target[10:60, 20:90], source, keep)
    assert difference(target, expected).max() <= 1
    assert difference(target, CPU.upload(*picture(0))).max() > 100


def test_what_lies_beyond_the_horizon_stays_unknown(pixels):
    mesh = warp(0, 1, 0, 0.02)
    assert mesh.positions.min() < -1000
    sampled = pixels.sample(pixels.upload(*picture(0)), mesh)
    assert not sampled[-5:, :5].any()
    assert difference(sampled, CPU.sample(CPU.upload(*picture(0)), mesh)).mean() < 0.6


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_whole_panorama_with_reanchoring(pixels, preset):
    def rolling(index):
        return np.vstack([cv2.getRotationMatrix2D((0, 0), (index - 30) / 2, 1), [0, 0, 1]])

    # With the light matched too, following the tissue amplifies the forms' different rounding.
    config = Config(preset=preset, panorama={"follow_tissue": False})
    phantom = Phantom((160, 120), path=rolling)
    frames = [phantom.frame(index) for index in range(30, 90, 6)]
    results = []
    for form in (pixels, CPU):
        locator = Locator(None, Keyframe(None, np.eye(3)), (160, 120), 0)
        known, reanchored = Map(0, locator, config.panorama, form, BackgroundWorker(threaded=form is CPU)), False
        for index, frame in enumerate(frames):
            frame_to_map = np.linalg.inv(frames[0].frame_to_scene) @ frame.frame_to_scene
            live = LiveFrame(frame.image, np.where(frame.tool_mask, TOOL, TISSUE).astype(np.uint8))
            seen = Sighting(None, config, index, index / 5, False, live, 1.0, True, None, live.medium_tissue, None)
            reanchored |= known.make_room(frame_to_map)
            known.deform(seen, frame_to_map, None)
            rendering = known.render(seen, frame_to_map)
            known.remember(seen, frame_to_map, None, blurred=False)
        assert reanchored
        results.append((known.snapshot(1000).image, rendering.roi, rendering.tool_free))
    for picture, expected in zip(*results, strict=True):
        assert expected.any(axis=2).sum() > 160 * 120 / 2
        assert (cv2.absdiff(picture, expected) <= 4).mean() > 0.99
