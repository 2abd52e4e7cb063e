"""Targets on tissue that moves while the scope stands still."""

from dataclasses import replace

import numpy as np
import pytest

from stitch_inferencer_ros import Config, TargetState
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.tracking.target_manager import TargetManager
from support.stitching import NO_TOOLS, phantom, pipeline_with, unstamped


def test_a_target_follows_a_beat_that_is_longer_than_its_search():
    view = pipeline_with().process(unstamped(phantom().frame(0))).view
    manager = TargetManager(Config())
    manager.add(Box(150, 120, 0, 0), view)
    for shift_px in (15, 30, 15):
        moved = replace(view, roi=np.roll(view.roi, shift_px, axis=1), mask=NO_TOOLS)
        (target,) = manager.update(moved)[0].targets
        assert target.state is TargetState.VISIBLE
        assert (target.x, target.y) == pytest.approx((150 + shift_px, 120), abs=0.5)
