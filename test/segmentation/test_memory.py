"""Labels that are remembered on the map."""

import copy
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import UNLABELLED, Frame
from stitch_inferencer_ros.core.geometry import translation
from stitch_inferencer_ros.core.views import Placement, Status, View
from stitch_inferencer_ros.phantom import Phantom, write_segmenter
from stitch_inferencer_ros.pipeline import Pipeline
from stitch_inferencer_ros.segmentation.answers import answer_on_roi
from stitch_inferencer_ros.segmentation.memory import LabelMemory
from support.models import write_onnx

SIZE = WIDTH, HEIGHT = 320, 180
MODELS = """
import numpy as np

def blue_is_1(sureness, as_classes=False):
    def scores(batch):
        blue = batch[:, 2] > batch[:, 0] + 0.05
        return blue.astype(np.int64) if as_classes else np.stack([20.0 * ~blue, sureness * blue], 1).astype("f")
    return scores

def sure(): return blue_is_1(20)
def barely(): return blue_is_1(0.01)
def classes(): return blue_is_1(1, as_classes=True)
"""


@cache
def shown(index, breathing_px=0):
    return _phantom(breathing_px).frame(index)


@cache
def _phantom(breathing_px):
    return Phantom(SIZE, breathing_px=breathing_px)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(write_segmenter(tmp_path_factory.mktemp("model") / "organs.onnx"))


def pipeline_of(model, **settings):
    return Pipeline(Config(segmentation={"model": model, **settings}), masks_given=True)


@pytest.mark.parametrize("factory", ["sure", "barely", "classes"])
def test_a_patch_that_changes_its_class_has_the_new_label_within_a_second(tmp_path, factory):
    (tmp_path / "models.py").write_text(MODELS)
    pipeline, patch = pipeline_of(f"{tmp_path}/models.py:{factory}", input_size=SIZE), np.s_[70:110, 140:180]
    before, no_tools = shown(0).image, np.zeros((HEIGHT, WIDTH), np.uint8)
    after = before.copy()
    after[patch] = before[patch][..., ::-1]
    images = [before] * 30 + [after] * 30
    results = pipeline.stream(Frame(image, round(i * 1e9 / 30), no_tools) for i, image in enumerate(images))
    shares = [np.mean(result.labels[patch] == 1) for result in results]
    assert shares[29] == shares[30] == 0  # one answer does not overturn a sure label
    assert shares[-1] > 0.95


def test_a_model_on_every_tenth_frame_labels_all_of_them_on_moving_tissue(model, monkeypatch):
    def accuracy(every):
        pipeline, asked, right = pipeline_of(model, every=every), [], []
        ask = pipeline.inferrer.labeller.ask
        monkeypatch.setattr(pipeline.inferrer.labeller, "ask", lambda view: asked.append(view) or ask(view))
        for frame in (shown(index, 5) for index in range(40)):
            labels = pipeline.process(frame.as_frame()).labels
            right.append(np.mean((labels == frame.labels)[frame.field > frame.tool_mask]))
        assert [view.placement.sequence for view in asked] == list(range(0, 40, every))
        return np.mean(right)

    assert accuracy(10) > max(accuracy(1) - 0.02, 0.85)


def test_a_late_answer_lands_where_its_tissue_has_moved():
    pipeline, memory = Pipeline(masks_given=True), LabelMemory()
    frames = [shown(index, 5) for index in range(16)]
    views = [pipeline.process(frame.as_frame()).view for frame in frames]
    assert np.array_equal(views[0].frame_to_roi, np.eye(3))
    rigid = LabelMemory()
    for view in views:
        memory.follow(view)
        rigid.follow(replace(view, motion=None))

    def wrong(labels):
        labels.learn(answer_on_roi(views[0], frames[0].labels))
        return np.mean((labels.in_frame(views[-1]) != frames[-1].labels)[40:140, 100:220])

    assert wrong(memory) < min(0.03, 0.6 * wrong(rigid))


@pytest.mark.parametrize(("operator", "kept"), [("Identity", True), ("Neg", False)])
def test_saved_labels_without_names_go_on_only_with_their_own_model(operator, kept, tmp_path, caplog):
    models = (write_onnx(tmp_path / f"{index}.onnx", kind) for index, kind in enumerate(("Identity", operator)))
    first, second = (pipeline_of(str(model)) for model in models)
    first.process(shown(0).as_frame())
    first.save_map(tmp_path / "map.npz")
    second.load_map(tmp_path / "map.npz")
    assert bool(second.inferrer.labeller.memory) == kept == ("other classes" not in caplog.text)


def test_a_saved_map_resumes_with_its_labels(model, tmp_path, caplog):
    first, file = pipeline_of(model), tmp_path / "map.npz"
    for index in range(0, 41, 2):
        first.process(shown(index).as_frame())
    first.save_map(file)
    going_on = copy.deepcopy(first)
    going_on.process(shown(41).as_frame())

    def resumed(pipeline):
        pipeline.load_map(file)
        assert pipeline.process(shown(41).as_frame()).status is Status.RELOCALISED
        return pipeline.epoch_panorama()

    expected, panorama = going_on.epoch_panorama(), resumed(Pipeline(masks_given=True))  # no model could label it anew
    known = panorama.image.any(axis=2)
    to_resumed = panorama.map_to_panorama @ np.linalg.inv(expected.map_to_panorama)
    labels = cv2.warpPerspective(expected.labels, to_resumed, known.shape[::-1], flags=cv2.INTER_NEAREST)
    assert np.mean((panorama.labels == labels)[known]) > 0.95
    assert len(set(np.unique(panorama.labels[known])) - {UNLABELLED}) >= 3
    assert (panorama.labels[~known] == UNLABELLED).all()

    resumed(pipeline_of(model, class_names=list("abcdef")))
    assert "its labels have other classes" in caplog.text

    with np.load(file) as arrays:
        np.savez(file, **dict(arrays) | {"labels/0/cells": np.zeros(3)})
    with pytest.raises(InputError, match="labels/0/cells is missing or wrong"):
        pipeline_of(model).load_map(file)


def test_without_a_memory_each_frame_has_the_models_own_answer(model):
    assert not Config(preset="paper").segmentation.remember
    pipeline = pipeline_of(model, remember=False, every=3)
    for index in range(3):
        result = pipeline.process(shown(index).as_frame())
        assert np.array_equal(result.labels, pipeline.inferrer.segmenter(result.view))
    assert result.view.wide is None
    assert pipeline.epoch_panorama().labels is None


@pytest.mark.parametrize(("near", "wide", "label"), [(1, 1, 0), (5, 1, 0), (1, 5, 1), (5, 9, 0)])
def test_the_wide_view_is_used_only_where_it_ends_a_real_doubt(tmp_path, near, wide, label):
    """This model knows the wide view by its black top, and names the view with these logits."""
    (tmp_path / "model.py").write_text(
        "import numpy as np\n"
        f"def make(): return lambda x: np.float32([{near}, 0, 0] if x[0, :, :10].any() else [0, {wide}, 0])"
        "[None, :, None, None] + 0 * x - 2"
    )
    pipeline = pipeline_of(f"{tmp_path}/model.py:make", input_size=SIZE)
    labels = [pipeline.process(shown(index).as_frame()).labels for index in range(3)]
    assert all(one[HEIGHT // 2, WIDTH // 2] == label for one in labels)


def label_at(memory, frame_to_map, label=None, epoch=0, joined=None):
    """Follows a plain frame, in which a model has found one class."""
    matrices = frame_to_map, np.eye(3), np.eye(3)
    placement = Placement(0, epoch, Status.TRACKING, 0.0, (80, 60), (240, 180), *matrices, joined=joined or {})
    blank = np.zeros((60, 80), np.uint8)
    memory.follow(view := View(placement, np.full((60, 80, 3), 99, np.uint8), np.eye(3), blank.astype("f"), blank))
    if label is not None:
        memory.learn(answer_on_roi(view, blank + label))


def test_labels_stay_over_many_frames_widths_and_join_with_their_map():
    memory, centres = LabelMemory(), np.array([(80 * step + 40, 30) for step in range(20)])
    for step in range(10):
        label_at(memory, translation(80 * step, 0), step)
    for step in range(10):
        label_at(memory, translation(80 * step, 0), 10 + step, epoch=1)
    assert memory.at(0, centres).tolist() == [*range(10), *[UNLABELLED] * 10]
    label_at(memory, translation(400, 0), joined={1: translation(800, 0)})
    assert memory.at(0, centres).tolist() == list(range(20))
    panorama = memory.in_panorama(0, np.diag([0.25, 0.25, 1]), np.ones((15, 400, 3), np.uint8))
    assert panorama[7, 10::20].tolist() == list(range(20))
