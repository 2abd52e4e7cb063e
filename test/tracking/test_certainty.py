import math

import numpy as np
import pytest

from stitch_inferencer_ros import Observation, Observations, TargetState, Tracker
from stitch_inferencer_ros.phantom import still
from support.stitching import BLACK, phantom, pipeline_with, unstamped

TOOL = np.s_[80:160, 120:200]


class SureTracker(Tracker):
    def add_in_scene(self, target_id, box, scene):
        self.answer = {target_id: Observation(box, True, 0.125)}

    def update_scene(self, scene):
        return [Observations(scene.view, getattr(self, "answer", {}))]


def test_a_trackers_own_sigma_reaches_the_user():
    pipeline = pipeline_with({"tracking.tracker": f"{__name__}:SureTracker"})
    pipeline.add_target(160, 120)
    *_, last = pipeline.stream(phantom(still).frames(2))
    assert last.targets[0].sigma_px == 0.125


def test_without_one_the_sigma_grows_while_a_target_is_hidden():
    scope, pipeline = phantom(still), pipeline_with({"tracking.tracker": "support.late_tracker:LateTracker"})
    pipeline.add_target(160, 120)
    frames = [unstamped(scope.frame(index), TOOL if 2 <= index < 5 else None) for index in range(6)]
    _, seen, *hidden, again, lost = (result.targets[0].sigma_px for result in pipeline.stream([*frames, BLACK]))
    assert 0 < again == seen < hidden[0] < hidden[1] < hidden[2]
    assert math.isnan(lost)


@pytest.mark.parametrize(("clear_frames", "unseen_frames"), [(3, 6), (0, 8)])
def test_what_is_added_under_a_tool_has_been_unseen_since_before(clear_frames, unseen_frames):
    scope, pipeline = phantom(still), pipeline_with()
    frames = [unstamped(scope.frame(index), TOOL if index >= clear_frames else None) for index in range(9)]
    list(pipeline.stream(frames[:-1]))
    pipeline.add_target(160, 120)
    pipeline.add_region([(150, 110), (170, 110), (160, 130)])
    result = pipeline.process(frames[-1])
    for mark in (*result.targets, *result.regions):
        assert (mark.state, 30 * mark.unseen_s) == (TargetState.OCCLUDED, pytest.approx(unseen_frames, abs=1.01))
