"""The motion field, and the scope's motion that is fitted to it."""

import cv2
import numpy as np
import pytest

from stitch_inferencer_ros import Config, Frame, Status, open_source
from stitch_inferencer_ros.alignment.flow import FlowAligner
from stitch_inferencer_ros.core.geometry import corner_moves_px, corners_of, transform, translation
from stitch_inferencer_ros.core.imaging import pixel_grid
from stitch_inferencer_ros.phantom import still
from stitch_inferencer_ros.pipeline import Pipeline
from support.stitching import NO_TOOLS, SIZE, about_centre, error_px, phantom, pipeline_with

ALL = ~NO_TOOLS


def aligned(current, reference, tissue=ALL):
    aligner = FlowAligner(Config())
    return aligner.align(aligner.describe(current, tissue), aligner.describe(reference, ALL), np.eye(3))


def test_the_field_follows_tissue_that_no_homography_fits():
    scope = phantom(still, breathing_px=6, scope_radius=1)
    cells, inner = aligned(scope.frame(10).image, scope.frame(0).image).cells, np.s_[3:-3, 3:-3]
    points, origins, confidence = cells.points[inner], cells.origins[inner], cells.confidence[inner]
    true = scope.track(points.reshape(-1, 2), 0, start=10).reshape(points.shape)
    assert np.linalg.norm(true - points, axis=-1).mean() > 2
    assert np.linalg.norm(origins - true, axis=-1)[confidence > 0.5].mean() < 0.3
    assert (confidence > 0.5).mean() > 0.9


def test_there_is_no_confidence_in_a_tool_or_in_other_tissue():
    reference = phantom(still, scope_radius=1).frame(0).image
    current, tissue = reference.copy(), ALL.copy()
    current[:, :100], tissue[:, 220:] = phantom(still, seed=1, scope_radius=1).frame(0).image[:, :100], 0
    confidence = cv2.resize(aligned(current, reference, tissue).cells.confidence, SIZE)
    assert confidence[:, :85].mean() < 0.1
    assert confidence[10:-10, 115:205].mean() > 0.8
    assert not confidence[:, 228:].any()


@pytest.mark.parametrize(
    ("move", "blur_px", "tool_px"),
    [
        (translation(70, -30), 1, 0),
        (about_centre(25, 1.2), 1, 0),
        (translation(20, 0), 11, 0),
        (translation(12, 5), 1, 170),
    ],
    ids=["quick", "turned and zoomed", "smeared", "half a tool"],
)
def test_it_holds_through_a_hard_frame(move, blur_px, tool_px):
    scope, tissue = phantom(lambda index: move if index else np.eye(3), scope_radius=1), ALL.copy()
    current = cv2.blur(scope.frame(1).image, (blur_px, 1))
    current[:, :tool_px], tissue[:, :tool_px] = 128, 0
    assert error_px(aligned(current, scope.frame(0).image, tissue).current_to_reference, move) < 0.7


def test_the_map_follows_the_scope_and_not_an_organ_that_is_pulled():
    tissue, (x, y) = phantom(still, scope_radius=1).frame(0).image, cv2.split(pixel_grid(SIZE))
    pull = np.exp(-(((x - 160) / 130) ** 2) - ((y - 40) / 130) ** 2)
    frames = [Frame(cv2.remap(tissue, x, y + 1.5 * i * pull, cv2.INTER_LINEAR), tool_mask=NO_TOOLS) for i in range(25)]
    *_, last = pipeline_with({"stitch": False}).stream(frames)
    assert np.abs(transform(last.frame_to_map, corners_of(SIZE)) - corners_of(SIZE)).max() < 3


def test_a_real_operation_at_six_frames_a_second_stays_on_its_map(real_data):
    frames = (frame.image for frame in open_source(real_data / "clips/fast_motion.mp4"))
    results = list(pipeline_with({"mask.tools.model": "none", "stitch": False}).stream(frames))
    assert sum(result.status is Status.LOST for result in results) <= 0.02 * len(results)
    assert len({result.view.placement.epoch for result in results}) <= 2


def test_real_tissue_that_is_pulled_hardly_moves_the_map_of_a_still_scope(real_data):
    results = Pipeline().stream(open_source(real_data / "clips" / "endonerf_pulling.mp4"))
    assert max(max(corner_moves_px(result.frame_to_map, np.eye(3), (640, 512))) for result in results) < 15
