import sys
from types import SimpleNamespace

import numpy as np
import pytest

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.phantom import Phantom
from stitch_inferencer_ros.tracking.trackers import load_tracker

SCENE = Phantom((320, 180), tools=False, scope_radius=1).frame(0).image


def shifted(step):
    """The tissue moves by (-2, -1) a step."""
    return SCENE[step : step + 160, 2 * step : 2 * step + 280]


def tracker_named(name, **settings):
    return load_tracker(Config(tracking={"tracker": name, **settings}, runtime={"device": "cpu"}))


def test_csrt_follows_points_and_boxes():
    tracker = tracker_named("csrt")
    tracker.start(shifted(0), [Box(140.3, 80.6), Box(200, 60, 41, 30)])
    for step in range(1, 6):
        [[point, box]] = tracker.update(shifted(step))
    assert point == pytest.approx((130.3, 75.6, 0, 0), abs=1.5)
    assert box == pytest.approx((190, 55, 41, 30), abs=2.5)


@pytest.mark.parametrize(
    "box", [Box(0, 0), Box(279, 159), Box(100, 80, 1, 1), Box(10, 80, 90, 60), Box(140, 80, 900, 900)]
)
def test_csrt_takes_boxes_that_opencv_would_refuse(box):
    tracker = tracker_named("csrt")
    tracker.start(shifted(0), [box])
    [[found]] = tracker.update(shifted(0))
    assert found[:2] == pytest.approx(box[:2], abs=1.5)


def test_csrt_does_not_find_a_target_outside_its_image():
    tracker = tracker_named("csrt")
    tracker.start(shifted(0), [Box(-50, 80), Box(140, 80)])
    [[outside, inside]] = tracker.update(shifted(1))
    assert outside is None
    assert inside[:2] == pytest.approx((138, 79), abs=1.5)


def test_csrt_reports_a_target_that_has_vanished():
    tracker = tracker_named("csrt")
    tracker.start(SCENE, [Box(140, 80)])
    assert tracker.update(np.zeros_like(SCENE)) == [[None]]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("crst", r"tracking\.tracker: expected tissue, csrt, cotracker3, litetracker, mft or module:factory"),
        ("no_such_module:make", "no_such_module:make: cannot be imported"),
        ("builtins:dict", "must return a .*Tracker, not dict"),
        ("builtins:len", "builtins:len: the factory failed"),
    ],
)
def test_a_name_that_gives_no_tracker_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        tracker_named(name)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cotracker3", r"tracking\.folder: .*facebookresearch/co-tracker"),
        ("litetracker", r"tracking\.folder: .*ImFusionGmbH/lite-tracker"),
        ("mft", "only on a CUDA GPU"),
    ],
)
def test_a_tracker_that_is_not_installed_says_what_it_needs(name, message):
    pytest.importorskip("torch")
    with pytest.raises(InputError, match=message):
        tracker_named(name)


@pytest.mark.parametrize(
    ("device", "half", "expected"),
    [*(pytest.param("cuda", half, half, marks=pytest.mark.cuda) for half in (True, False)), ("cpu", True, False)],
)
def test_litetracker_runs_under_bfloat16_autocast_on_a_gpu(monkeypatch, tmp_path, device, half, expected):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_bf16_supported():
        pytest.skip("this GPU has no bfloat16")
    autocasts = []

    class Upstream(torch.nn.Module):
        def reset(self):
            pass

        def forward(self, frame, queries):
            autocasts.append(torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) == torch.bfloat16)
            return queries[None, ..., 1:], torch.ones(1, 1, 1, dtype=torch.bool), None

    monkeypatch.setitem(sys.modules, "src.lite_tracker", SimpleNamespace(LiteTracker=Upstream))
    torch.save({}, tmp_path / "weights.pth")
    tracking = {"tracker": "litetracker", "weights": str(tmp_path / "weights.pth")}
    tracker = load_tracker(Config(tracking=tracking, runtime={"device": device, "half_precision": half}))
    tracker.start(SCENE, [Box(140.25, 80.5)])
    assert tracker.update(SCENE) == [[Box(140.25, 80.5)]]
    assert autocasts == [expected] * 2
