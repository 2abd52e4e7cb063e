import cv2
import numpy as np
import pytest

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.phantom import INSTRUMENT, Phantom, mono, still, straight_pan, write_segmenter
from stitch_inferencer_ros.phantom.tissue import shared_tissue
from stitch_inferencer_ros.runtime.model import ImageModel

SIZE = (320, 240)


def test_a_frame_depends_on_its_index_alone(monkeypatch):
    in_order = [frame.image for frame in Phantom(SIZE).frames(31)]
    monkeypatch.setattr(mono, "shared_tissue", shared_tissue.__wrapped__)  # new tiles, made in another order
    assert np.array_equal(Phantom(SIZE).frame(30).image, in_order[30])
    monkeypatch.undo()
    assert not np.array_equal(Phantom(SIZE, seed=1).frame(30).image, in_order[30])


def test_tools_come_late_and_change_only_what_their_mask_covers():
    first, later = Phantom(SIZE).frame(8), Phantom(SIZE).frame(40)
    assert not first.tool_mask.any()
    changed = (later.image != later.clean).any(axis=2)
    assert not changed[later.tool_mask == 0].any()
    assert changed[later.tool_mask > 0].mean() > 0.95
    assert 0.05 < (later.tool_mask > 0).mean() < 0.25


def test_there_is_nothing_outside_the_field():
    frame = Phantom(SIZE).frame(40)
    assert not frame.image[frame.field == 0].any()
    assert np.array_equal(frame.labels > 0, frame.field > 0)
    assert Phantom(SIZE, scope_radius=1).frame(0).field.all()


@pytest.mark.parametrize("breathing_px", [0, 4])
def test_true_tracks_are_where_the_tissue_goes(breathing_px):
    phantom = Phantom(SIZE, tools=False, breathing_px=breathing_px)
    points = np.array([(x, y) for x in (110, 160, 210) for y in (80, 120, 160)], np.float32)
    before, after = (cv2.cvtColor(phantom.frame(index).image, cv2.COLOR_RGB2GRAY) for index in (48, 50))
    found = cv2.calcOpticalFlowPyrLK(before, after, points, None)[0]
    truth = phantom.track(points, 50, start=48)
    assert np.median(np.linalg.norm(truth - points, axis=1)) > 1
    assert np.median(np.linalg.norm(truth - found, axis=1)) < 0.15


def test_a_still_scope_sees_only_new_noise():
    phantom = Phantom(SIZE, path=still, tools=False)
    assert 0.3 < cv2.absdiff(phantom.frame(0).image, phantom.frame(1000).image).mean() < 2


def test_a_long_pan_never_shows_the_first_view_again():
    phantom = Phantom((160, 120), path=straight_pan(80), tools=False, scope_radius=1)
    detail = [cv2.Laplacian(cv2.blur(frame.image[..., 1], (3, 3)), cv2.CV_32F) for frame in phantom.frames(21)]
    likeness = [cv2.matchTemplate(view, detail[0][30:90, 90:150], cv2.TM_CCOEFF_NORMED).max() for view in detail]
    assert likeness[1] > 0.8
    assert max(likeness[2:]) < 0.6


def test_the_colour_segmenter_knows_the_organs_and_cannot_see_under_tools(tmp_path):
    config = Config(segmentation={"model": str(write_segmenter(tmp_path / "colours.onnx"))})
    model, frame = ImageModel(config.segmentation, config.runtime), Phantom(SIZE).frame(40)
    assert (model.labels(frame.clean, SIZE) == frame.labels).mean() > 0.92
    assert (model.labels(frame.image, SIZE)[frame.tool_mask > 0] == INSTRUMENT).mean() > 0.6
