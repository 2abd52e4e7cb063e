import math

import numpy as np
import pytest

from stitch_inferencer_ros.core.targets import Region, Target, TargetState
from stitch_inferencer_ros.core.views import Placement, Status, View
from stitch_inferencer_ros.drawing.annotations import MARKS
from stitch_inferencer_ros.drawing.overlay import REMEMBERED, overlay

TISSUE, STEEL, MEMORY = (150, 60, 60), (128, 128, 128), (160, 70, 70)
CLEAR_OF_TEXT = np.s_[60:180, 120:]


def drawn(image=None, tool_free=None, status=Status.TRACKING, **results):
    image = plain() if image is None else image
    placement = Placement(0, 0, status, 0, image.shape[1::-1], (0, 0), *[np.eye(3)] * 3)
    view = View(placement, image, np.eye(3), np.zeros((1, 1), np.float32), np.zeros(image.shape[:2], np.uint8))
    return overlay(image, view, image if tool_free is None else tool_free, **results)


def plain(size=(320, 240)):
    return np.full((size[1], size[0], 3), TISSUE, np.uint8)


def pixels_in(picture, colour):
    """As (x, y)."""
    return np.argwhere((picture == colour).all(axis=2))[:, ::-1]


def test_only_remembered_tissue_is_marked_and_a_tool_over_the_unknown_stays():
    image, tool_free = plain(), plain()
    image[100:140, 150:300] = STEEL
    tool_free[100:140, 150:220], tool_free[100:140, 220:300] = MEMORY, 0
    before = image.copy()
    picture = drawn(image, tool_free)
    np.testing.assert_array_equal(image, before)
    outline = pixels_in(picture[:180], REMEMBERED)
    assert (outline.min(axis=0).tolist(), outline.max(axis=0).tolist()) == ([150, 100], [219, 139])
    assert 0.6 < (picture[100:140, 150:220] == MEMORY).all(axis=2).mean() < 0.9  # the rest is hatching
    picture[100:140, 150:220] = STEEL
    np.testing.assert_array_equal(picture[CLEAR_OF_TEXT], image[CLEAR_OF_TEXT])


def test_labels_are_tinted_and_the_legend_has_the_classes_in_view():
    labels = np.zeros((240, 320), np.uint8)
    labels[100:140, 150:200], labels[100:140, 200:250] = 1, 255
    picture = drawn(labels=labels, class_names=["none", "foie é"], class_colours=[(0, 0, 0), (0, 255, 0), (0, 0, 255)])
    tinted = (picture != TISSUE).any(axis=2)
    np.testing.assert_array_equal(tinted[CLEAR_OF_TEXT], (labels == 1)[CLEAR_OF_TEXT])
    assert picture[120, 170, 1] > TISSUE[1]
    assert len(pixels_in(picture, (0, 255, 0))) > 100
    assert len(pixels_in(picture, (0, 0, 255))) == 0


@pytest.mark.parametrize(
    ("state", "place", "spot"),
    [
        (TargetState.VISIBLE, (200, 120), (200, 120)),
        (TargetState.OCCLUDED, (200, 120), (200, 120)),
        (TargetState.OUT_OF_VIEW, (1e12, 120), (315, 120)),
    ],
)
def test_a_target_is_drawn_where_it_is_in_its_states_colour(state, place, spot):
    marks = pixels_in(drawn(targets=[Target(1, *place, 0, 0, state, 0.5)]), MARKS[state][0])
    near = marks[np.abs(marks - spot).max(axis=1) <= 5]
    np.testing.assert_allclose((near.min(axis=0) + near.max(axis=0)) / 2, spot, atol=1)


def test_what_is_lost_is_only_said():
    lost = drawn(status=Status.LOST, targets=[Target(1, math.nan, math.nan, 0, 0, TargetState.LOST, 1)])
    assert (lost[CLEAR_OF_TEXT] == TISSUE).all()
    assert (lost[:13] != drawn()[:13]).any()
    assert (lost[14:26] != drawn()[14:26]).any()


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (1300, 1024)])
def test_any_size_can_be_drawn_on(size):
    labels, target = np.ones(size[::-1], np.uint8), Target(1, 0, 0, 1, 1, TargetState.VISIBLE, 0)
    assert drawn(plain(size), plain(size) + 1, labels=labels, targets=[target]).shape == plain(size).shape


def test_a_region_is_outlined_in_its_states_colour_wherever_its_corners_are():
    polygon = np.array([(150, 100), (1e12, 100), (150, 170)])
    picture = drawn(regions=[Region(1, polygon, TargetState.OCCLUDED, 2, 1), Region(2, None, TargetState.LOST, 2, 1)])
    assert tuple(picture[130, 150]) == MARKS[TargetState.OCCLUDED][0]
    assert tuple(picture[130, 200]) == TISSUE
