from pathlib import Path

import numpy as np

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.frames import UNLABELLED
from stitch_inferencer_ros.core.targets import TargetState
from stitch_inferencer_ros.phantom import CLASS_NAMES, Phantom
from stitch_inferencer_ros.pipeline import Pipeline

EXAMPLES = Path(__file__).parents[1] / "examples"
PHANTOM = Phantom((320, 180))
LAST = 44


def last_result(pipeline):
    return list(pipeline.stream(PHANTOM.frame(index).as_frame() for index in range(0, LAST + 1, 2)))[-1]


def test_the_custom_segmenter_finds_fat_under_a_tool():
    config = Config(segmentation={"model": f"{EXAMPLES}/custom_segmenter.py:FatSegmenter"})
    pipeline = Pipeline(config, masks_given=True)

    labels, truth = last_result(pipeline).labels, PHANTOM.frame(LAST)

    fat = truth.labels == CLASS_NAMES.index("fat")
    assert pipeline.class_names == ("other", "fat")
    assert np.mean(labels[fat & (truth.tool_mask > 0) & (labels != UNLABELLED)] == 1) > 0.8  # vessels cross the fat
    assert np.mean(labels[~fat] == 1) < 0.05


def test_the_custom_tracker_keeps_a_target_behind_a_tool():
    config = Config(tracking={"tracker": f"{EXAMPLES}/custom_tracker.py:TemplateTracker"})
    pipeline = Pipeline(config, masks_given=True)
    hidden = np.argwhere(PHANTOM.frame(LAST).tool_mask)[:, ::-1]
    end = hidden[np.linalg.norm(hidden - (160, 90), axis=1).argsort()[200]]
    pipeline.add_target(*PHANTOM.track([end], 0, start=LAST)[0])

    [target] = last_result(pipeline).targets

    assert target.state == TargetState.OCCLUDED
    assert np.linalg.norm(end - (target.x, target.y)) < 2
