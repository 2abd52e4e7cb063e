import numpy as np
import pytest

from stitch_inferencer_ros.alignment.flow_filter import FlowFilter
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.phantom import Phantom

SCENE = Phantom((320, 180), tools=False, scope_radius=1).frame(0).image
FIRST = SCENE[:, :300]
TISSUE = np.full(FIRST.shape[:2], 255, np.uint8)
FLAP = np.s_[60:110, 120:170]


def panned_with_flap(pan_px, flap_px):
    image = SCENE[:, pan_px : 300 + pan_px].copy()
    image[FLAP] = SCENE[:, flap_px:][FLAP]
    return image


def kept_after(image, tissue=TISSUE):
    flow_filter = FlowFilter(Config())
    assert np.array_equal(flow_filter(FIRST, tissue), tissue)
    return flow_filter(image, tissue) > 0


@pytest.mark.parametrize(("pan_px", "flap_px"), [(2, 7), (5, 0)])
def test_what_moves_faster_or_slower_than_the_rest_is_dropped(pan_px, flap_px):
    kept = kept_after(panned_with_flap(pan_px, flap_px))
    assert kept[FLAP].mean() < 0.3
    assert kept[:, :100].mean() > 0.98


def test_only_tissue_sets_the_mean():
    tissue = np.zeros_like(TISSUE)
    tissue[70:100, 130:160] = 255
    kept = kept_after(panned_with_flap(2, 7), tissue)
    assert kept[tissue > 0].mean() > 0.85
    assert not kept[tissue == 0].any()


def test_a_still_picture_keeps_everything():
    assert kept_after(FIRST).all()


def test_a_reset_forgets_the_previous_frame():
    flow_filter = FlowFilter(Config())
    flow_filter(FIRST, TISSUE)
    flow_filter.reset()
    assert flow_filter(panned_with_flap(2, 7), TISSUE).all()


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (181, 77)])
def test_any_frame_size_works_even_mid_stream(shape):
    flow_filter = FlowFilter(Config())
    flow_filter(FIRST, TISSUE)
    for _ in range(2):
        assert flow_filter(np.full((*shape, 3), 90, np.uint8), np.full(shape, 255, np.uint8)).shape == shape


def test_missing_neuflow_names_the_setting_for_dis(tmp_path):
    for folder in "", str(tmp_path):
        with pytest.raises(InputError, match=r"align\.neuflow_folder.*align\.flow_source=dis"):
            FlowFilter(Config(preset="paper", align={"neuflow_folder": folder}))
