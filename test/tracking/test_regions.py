import math

import cv2
import numpy as np
import pytest

from stitch_inferencer_ros import InputError, Target, TargetState
from stitch_inferencer_ros.core.geometry import transform, translation
from stitch_inferencer_ros.core.polygons import along_outline
from stitch_inferencer_ros.phantom import still, straight_pan
from stitch_inferencer_ros.tracking.regions import MAX_CONTROL_POINTS, RegionShape, control_points
from support.stitching import BLACK, NO_TOOLS, about_centre, away_and_back, phantom, pipeline_with, unstamped

VISIBLE, OCCLUDED, OUT_OF_VIEW, LOST = TargetState
LATE = "support.late_tracker:LateTracker"
SQUARE = np.array([(130.0, 90), (190, 90), (190, 150), (130, 150)])
ORGAN = np.array([(120.0, 95), (160, 80), (205, 100), (190, 125), (210, 160), (160, 172), (118, 150)])


def filled(polygon):
    return cv2.fillPoly(np.zeros((960, 1280), np.uint8), [np.rint(64 * polygon).astype(np.int32)], 1, shift=4) > 0


def iou(one, other):
    one, other = filled(one), filled(other)
    return (one & other).sum() / (one | other).sum()


def followed(frames, polygon=SQUARE, settings=None, **when):
    pipeline = pipeline_with(settings)
    pipeline.add_region(polygon, **when)
    return list(pipeline.stream(frames))


def fitted(shape, places, sigmas_px=1.0, state=VISIBLE):
    pairs = zip(places, np.broadcast_to(sigmas_px, len(places)), strict=True)
    return shape.region(1, [Target(-1, *place, 0, 0, state, 0, sigma) for place, sigma in pairs], NO_TOOLS).polygon


def test_a_region_that_tools_cross_keeps_to_deforming_tissue():
    scope = phantom(tools=True, breathing_px=7)
    regions = [result.regions[0] for result in followed(scope.frames(90), ORGAN)]
    outline = along_outline(ORGAN, 100)  # the true edges bend between the corners
    assert min(iou(region.polygon, scope.track(outline, index)) for index, region in enumerate(regions)) >= 0.9
    assert max(region.hidden_share for region in regions) > 0.3
    np.testing.assert_allclose(regions[0].polygon, ORGAN, atol=0.01)


def test_a_region_says_how_much_is_hidden_and_for_how_long():
    scope, covers = phantom(still), [None, np.s_[:, 100:145], *[np.s_[70:170, 110:210]] * 3, None]
    results = followed(unstamped(scope.frame(index), cover) for index, cover in enumerate(covers))
    regions = [result.regions[0] for result in results]
    assert [region.state for region in regions] == [VISIBLE] * 2 + [OCCLUDED] * 3 + [VISIBLE]
    assert [region.hidden_share for region in regions] == pytest.approx([0, 0.25, 1, 1, 1, 0], abs=0.05)
    assert [30 * region.unseen_s for region in regions] == pytest.approx([0, 0, 1, 2, 3, 0])
    assert not any(result.targets for result in results)


@pytest.mark.parametrize("tracker", ["tissue", LATE])
def test_a_region_is_kept_outside_the_view_and_through_lost_frames(tracker):
    scope = phantom(lambda index: translation(20 * min(index, 24 - index), 0))
    frames = [BLACK if index == 2 else unstamped(scope.frame(index)) for index in range(25)]
    regions = [result.regions[0] for result in followed(frames, settings={"tracking.tracker": tracker})]
    assert [regions[index].state for index in (1, 2, 12, 24)] == [VISIBLE, LOST, OUT_OF_VIEW, VISIBLE]
    assert (regions[2].polygon, regions[2].hidden_share, regions[12].hidden_share) == (None, 1, 1)
    for index in (12, 24):
        np.testing.assert_allclose(regions[index].polygon, scope.track(SQUARE, index), atol=3)


def test_regions_come_through_a_join_and_a_saved_map(tmp_path):
    (scope, frames), pipeline, second = away_and_back(), pipeline_with(), SQUARE - (80, 0)
    pipeline.add_region(SQUARE + np.array([40, 0]))
    pipeline.add_region(second, at_frame=12)
    results = list(pipeline.stream(frames[:29]))
    assert [region.state for region in results[12].regions] == [LOST, VISIBLE]
    pipeline.save_map(tmp_path / "map.npz")

    resumed = pipeline_with()
    resumed.load_map(tmp_path / "map.npz")
    *_, last = resumed.stream(frames[29:])
    true = [scope.track(SQUARE + np.array([40, 0]), 31), scope.track(second, 31, start=12)]
    np.testing.assert_allclose([region.polygon for region in last.regions], true, atol=2)
    assert (last.targets, resumed.add_region(SQUARE), resumed.add_target(99, 99)) == ((), 3, 1)


@pytest.mark.parametrize("tracker", ["tissue", LATE])
def test_marks_can_be_given_in_a_frame_that_is_still_to_come(tracker):
    scope, pipeline = phantom(straight_pan(5)), pipeline_with({"tracking.tracker": tracker})
    pipeline.add_target(200, 100)
    pipeline.add_target(150, 130, at_frame=3)
    pipeline.add_region(SQUARE, at_frame=3)
    results = list(pipeline.stream(scope.frames(6)))
    assert [(len(result.targets), len(result.regions)) for result in results] == [(1, 0)] * 3 + [(2, 1)] * 3
    for index in (3, 5):
        target, shift = results[index].targets[1], np.array([5 * (index - 3), 0])
        np.testing.assert_allclose((target.x, target.y), (150, 130) - shift, atol=0.5)
        np.testing.assert_allclose(results[index].regions[0].polygon, SQUARE - shift, atol=0.5)
    with pytest.raises(InputError, match="6 or more"):
        pipeline.add_target(99, 99, at_frame=5)


def test_a_region_given_in_a_lost_frame_does_not_start_in_another(caplog):
    frame = unstamped(phantom().frame(0))
    assert followed([frame, BLACK, frame], at_frame=1)[2].regions[0].state is LOST
    assert "region 1 is lost from frame 1 on" in caplog.text


def test_ids_and_limits():
    pipeline, frame = (
        pipeline_with({"tracking.max_regions": 1, "tracking.max_targets": 1}),
        unstamped(phantom().frame(0)),
    )
    pipeline.process(frame)
    with pytest.raises(InputError, match=r"corner at \(380, 180\) is outside the frame"):
        pipeline.add_region(2 * SQUARE)
    assert (pipeline.add_region(SQUARE), pipeline.add_target(99, 99)) == (1, 1)
    with pytest.raises(InputError, match="max_regions"):
        pipeline.add_region(SQUARE)
    pipeline.remove_region(1)
    with pytest.raises(InputError, match="no region with id 1"):
        pipeline.remove_region(1)
    with pytest.raises(InputError, match="never reused"):
        pipeline.add_region(SQUARE, region_id=1)
    result = pipeline.process(frame)
    assert (len(result.targets), result.regions) == (1, ())


@pytest.mark.parametrize("polygon", [ORGAN, 4 * ORGAN, SQUARE / 20, np.array([(20.0, 20), (300, 200), (298, 203)])])
@pytest.mark.parametrize(("state", "sigma_px"), [(VISIBLE, 0.5), (OCCLUDED, 40)])
def test_any_shape_turns_and_zooms_with_its_points_however_unsure_they_all_are(polygon, state, sigma_px):
    shape, moved = RegionShape(polygon, control_points(polygon)), about_centre(130, 1.7)
    assert 3 <= len(shape.controls) <= MAX_CONTROL_POINTS
    found = fitted(shape, transform(moved, shape.controls), sigma_px, state)
    np.testing.assert_allclose(found, transform(moved, polygon), atol=0.1)


@pytest.mark.parametrize("sigma_px", [1, 10])
def test_a_point_that_slips_does_not_kink_the_polygon_even_if_it_is_sure(sigma_px):
    def bent(points):
        return points + 5 * np.sin(points[:, ::-1] / 45)

    shape, random = RegionShape(ORGAN, control_points(ORGAN)), np.random.default_rng(0)
    for index in range(len(shape.controls)):
        places, sigmas_px, angle = bent(shape.controls), np.ones(len(shape.controls)), random.uniform(0, math.tau)
        places[index] += 25 * np.array([math.cos(angle), math.sin(angle)])
        sigmas_px[index] = sigma_px
        assert np.linalg.norm(fitted(shape, places, sigmas_px) - bent(ORGAN), axis=1).max() < 3
