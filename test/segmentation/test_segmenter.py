import cv2
import numpy as np
import pytest

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.frames import UNLABELLED
from stitch_inferencer_ros.core.geometry import transform, translation
from stitch_inferencer_ros.core.views import Placement, Status, View
from stitch_inferencer_ros.phantom import CLASS_NAMES, INSTRUMENT, Phantom, write_segmenter
from stitch_inferencer_ros.pipeline import Pipeline
from stitch_inferencer_ros.segmentation.segmenter import labels_to_frame

WIDTH, HEIGHT = 40, 30
ROI_LABELS = np.random.default_rng(0).integers(200, size=(60, 80), dtype=np.uint8)
PHANTOM = Phantom((320, 180))


def view_with(frame_to_roi):
    placement = Placement(0, 0, Status.TRACKING, 0.0, (WIDTH, HEIGHT), (120, 90), np.eye(3), np.eye(3), np.eye(3))
    roi, age_s = np.full((60, 80, 3), 99, np.uint8), np.zeros((15, 20), np.float32)
    return View(placement, roi, frame_to_roi, age_s, np.zeros((HEIGHT, WIDTH), np.uint8))


def test_a_whole_pixel_offset_is_an_exact_crop():
    assert np.array_equal(labels_to_frame(ROI_LABELS, view_with(translation(7, 11))), ROI_LABELS[11:41, 7:47])


def test_each_pixel_takes_the_label_that_it_lands_on():
    frame_to_roi = np.array([[1.31, -0.27, 14.13], [0.23, 1.19, 5.41], [1e-3, -7e-4, 1]])
    pixels = np.dstack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)))
    landed = transform(frame_to_roi, pixels).round().astype(int)
    labels = labels_to_frame(ROI_LABELS, view_with(frame_to_roi))
    assert np.array_equal(labels, ROI_LABELS[landed[..., 1], landed[..., 0]])


def test_labels_of_another_size_cover_the_same_roi():
    quarter = ROI_LABELS[:15, :20]
    expected = quarter.repeat(4, axis=0).repeat(4, axis=1)[11:41, 7:47]
    assert np.array_equal(labels_to_frame(quarter, view_with(translation(7, 11))), expected)


def test_pixels_outside_the_roi_are_unlabelled():
    labels = labels_to_frame(ROI_LABELS, view_with(translation(-5, 0)))
    assert (labels[:, :5] == UNLABELLED).all()
    assert np.array_equal(labels[:, 5:], ROI_LABELS[:30, :35])


def test_exactly_the_unknown_pixels_are_unlabelled():
    view = view_with(np.eye(3))
    view.roi[7:18, 9:21], view.age_s[2:4, 2:5] = 0, np.inf
    view.roi[25:, 30:] = 0  # live, and merely dark
    expected = ROI_LABELS[:HEIGHT, :WIDTH].copy()
    expected[7:18, 9:21] = UNLABELLED
    assert np.array_equal(labels_to_frame(ROI_LABELS, view), expected)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(write_segmenter(tmp_path_factory.mktemp("model") / "organs.onnx"))


def labels_after_tools_entered(**settings):
    pipeline = Pipeline(Config(**settings), masks_given=True)
    results = list(pipeline.stream(PHANTOM.frame(index).as_frame() for index in range(0, 41, 2)))
    assert pipeline.class_names == tuple(CLASS_NAMES)
    return results[-1].labels, PHANTOM.frame(40)


@pytest.mark.parametrize("kind", ["frame", "internal", "external", "entire"])
def test_organs_are_labelled_under_the_tools(model, kind):
    labels, truth = labels_after_tools_entered(segmentation={"model": model}, roi={"kind": kind})
    right = labels == truth.labels
    assert right[truth.tool_mask > 0].mean() > 0.8
    assert right[truth.field > truth.tool_mask].mean() > 0.85


def test_without_stitching_the_model_sees_the_raw_frame(model):
    labels, truth = labels_after_tools_entered(segmentation={"model": model}, stitch=False)
    assert np.mean(labels[cv2.erode(truth.tool_mask, np.ones((5, 5))) > 0] == INSTRUMENT) > 0.9
    assert UNLABELLED not in labels


def test_tissue_that_was_never_seen_gets_no_label(model):
    truth = PHANTOM.frame(40)
    labels = Pipeline(Config(segmentation={"model": model}), masks_given=True).process(truth.as_frame()).labels
    assert (labels[truth.tool_mask > 0] == UNLABELLED).all()
    assert UNLABELLED not in labels[cv2.erode(truth.field & ~truth.tool_mask, np.ones((9, 9))) > 0]
