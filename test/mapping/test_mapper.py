"""The state machine: starting, blur, getting lost and finding the map again."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from stitch_inferencer_ros import Frame, Status, open_source
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.views import is_drawn
from stitch_inferencer_ros.mapping.blur import laplacian_variance
from stitch_inferencer_ros.mapping.mapper import Mapper
from stitch_inferencer_ros.phantom import Phantom, still, straight_pan
from stitch_inferencer_ros.pipeline import Pipeline
from support.stitching import BLACK, NO_TOOLS, about_centre, drift_px, phantom, pipeline_with, unstamped

SCOPE = phantom(straight_pan(3, 1))


def after_some_frames(settings=None, scope=SCOPE):
    pipeline = pipeline_with(settings)
    for index in range(6):
        pipeline.process(unstamped(scope.frame(index)))
    return pipeline


def blurred(frame, sigma):
    return replace(frame, image=cv2.GaussianBlur(frame.image, (0, 0), sigma))


def test_black_frames_at_the_start_cost_no_epoch():
    pipeline = pipeline_with()
    assert pipeline.process(BLACK).status is Status.LOST
    assert pipeline.panorama() is None
    placement = pipeline.process(unstamped(SCOPE.frame(0))).view.placement
    assert (placement.status, placement.epoch) == (Status.STARTED, 0)


def test_a_reset_forgets_how_sharp_the_frames_were():
    pipeline = pipeline_with()
    list(pipeline.stream(unstamped(SCOPE.frame(index)) for index in range(25)))
    pipeline.reset()
    results = pipeline.stream(blurred(unstamped(SCOPE.frame(index)), 2.5) for index in range(4))
    assert [result.status for result in results] == [Status.STARTED] + 3 * [Status.TRACKING]


def test_a_placement_carries_its_evidence():
    placement = after_some_frames().process(unstamped(SCOPE.frame(6))).view.placement
    assert placement.matches >= placement.inliers > 50
    assert 0 < placement.residual_px < 0.5


@pytest.mark.parametrize(
    "bad",
    [BLACK, blurred(unstamped(SCOPE.frame(6)), 15), unstamped(SCOPE.frame(6), covered=np.s_[:, :])],
    ids=["black", "blurred", "all tool"],
)
def test_the_map_is_kept_and_found_after_the_scope_has_moved_on(bad):
    pipeline = after_some_frames()
    panorama = pipeline.panorama()
    for _ in range(5):
        lost = pipeline.process(bad)
        assert lost.status is Status.LOST
        assert np.isnan(lost.frame_to_map).all()
        assert np.isnan(lost.view.placement.frame_to_canvas).all()
        np.testing.assert_array_equal(lost.view.roi, bad.image)
    np.testing.assert_array_equal(pipeline.panorama(), panorama)

    elsewhere = phantom(lambda index: SCOPE.frame_to_scene(index) @ about_centre(index))
    found = pipeline.process(unstamped(elsewhere.frame(35)))
    assert (found.status, found.view.placement.epoch) == (Status.RELOCALISED, 0)
    assert drift_px(found, elsewhere, 35) < 0.5


@pytest.mark.parametrize("black_frames", [0, 3])
def test_unrelated_tissue_is_never_placed_and_starts_an_epoch_after_the_timeout(black_frames):
    pipeline = after_some_frames({"align.lost_timeout_s": 0.49})
    unrelated = [unstamped(phantom(straight_pan(9), seed=1).frame(index)) for index in range(17 - black_frames)]
    results = list(pipeline.stream([BLACK] * black_frames + unrelated))
    assert [result.status for result in results] == [Status.LOST] * 15 + [Status.STARTED, Status.TRACKING]
    assert results[-1].view.placement.epoch == 1


def test_pictures_of_other_operations_are_never_joined(real_data):
    frames = list(open_source(real_data / "tool_masks/endovis15_rigid/images"))
    for one, other in zip(frames[:40:4], frames[-40::4], strict=True):
        results = pipeline_with({"mask.tools.model": "none"}).stream([one.image, other.image])
        assert [result.status for result in results][1] in (Status.LOST, Status.STARTED)


def test_a_long_black_spell_does_not_give_up_the_map():
    pipeline = after_some_frames({"align.lost_timeout_s": 0.1})
    *_, found = pipeline.stream([BLACK] * 10 + [unstamped(SCOPE.frame(8))])
    assert found.status is Status.RELOCALISED


def test_without_patience_one_unplaced_frame_restarts():
    pipeline = after_some_frames({"align.lost_timeout_s": 0, "align.max_keyframes": 0})
    placement = pipeline.process(BLACK).view.placement
    assert (placement.status, placement.epoch) == (Status.STARTED, 1)
    assert pipeline.panorama() is None


def test_laplacian_variance_of_a_known_pattern():
    stripes = np.zeros((8, 8, 3), np.uint8)
    stripes[:, ::2] = 10
    assert laplacian_variance(stripes) == pytest.approx(400)  # +-20 everywhere


@pytest.mark.parametrize("gate", ["relative", "laplacian"])
def test_a_blurred_frame_is_placed_and_shown_but_not_stored(gate):
    scope = phantom(still, scope_radius=1)
    sharp = unstamped(scope.frame(6))
    settings = {"panorama.blur_gate": gate, "panorama.min_laplacian_variance": laplacian_variance(sharp.image) / 2}
    pipeline = after_some_frames(settings | {"panorama.follow_tissue": False, "panorama.match_light": False}, scope)
    panorama, soft = pipeline.panorama(), blurred(sharp, 2.5)
    result = pipeline.process(soft)
    assert result.status is Status.BLURRED
    np.testing.assert_array_equal(result.tool_free, soft.image)
    np.testing.assert_array_equal(pipeline.panorama(), panorama)
    assert pipeline.process(sharp).status is Status.TRACKING


@pytest.mark.parametrize(("cut_px", "epoch"), [(1, 0), (2, 0), (40, 1)])
def test_only_a_real_change_of_resolution_starts_an_epoch(cut_px, epoch):
    result = after_some_frames().process(Frame(SCOPE.frame(6).image[:, :-cut_px], tool_mask=NO_TOOLS[:, :-cut_px]))
    assert (result.view.placement.epoch, result.tool_free.shape) == (epoch, (240, 320 - cut_px, 3))
    assert result.status is (Status.STARTED if epoch else Status.TRACKING)


def test_a_first_frame_of_noise_is_soon_given_up():
    noise = np.random.default_rng(0).normal(np.linspace(90, 150, 320)[:, None], 2, BLACK.image.shape).astype(np.uint8)
    *_, last = pipeline_with().stream([replace(BLACK, image=noise), *(unstamped(SCOPE.frame(i)) for i in range(8))])
    assert last.status is Status.TRACKING


def test_memory_expires_while_lost_too():
    pipeline = after_some_frames({"panorama.max_age_s": 0.3})
    list(pipeline.stream([BLACK] * 12))
    assert pipeline.mapper._atlas.current.memory.snapshot() is None


def test_what_is_drawn_and_when_frames_are_stored_changes_no_result():
    config, frames = Config(), list(Phantom((480, 360)).frames(24, with_masks=True))
    sensor, usual, live = Pipeline(masks_given=True).sensor, Mapper(config), Mapper(config, live=True)
    for index, sensed in enumerate(map(sensor.read, frames)):
        wanted, found = usual.add(sensed).view, live.add(sensed, drawn=index % 5 == 0).view
        if index % 3:
            live.store()

        assert is_drawn(found.roi) == (index % 5 == 0)
        assert found.roi.shape == wanted.roi.shape
        for name in ("medium", "age_s", "frame_to_roi", *["roi"] * is_drawn(found.roi)):
            np.testing.assert_array_equal(getattr(found, name), getattr(wanted, name))
        np.testing.assert_array_equal(found.placement.frame_to_map, wanted.placement.frame_to_map)
    np.testing.assert_array_equal(live.panorama(), usual.panorama())
