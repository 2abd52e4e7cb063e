import threading
from concurrent.futures import Future
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from stitch_inferencer_ros.masking import propagation
from stitch_inferencer_ros.masking.propagation import PropagatedModel
from stitch_inferencer_ros.phantom import Phantom

SIZE = (320, 256)
NO_BORDER = np.zeros(SIZE[::-1], np.uint8)
TISSUE, OTHER_TISSUE = (Phantom(SIZE, seed, scope_radius=1).frame(0).clean for seed in (0, 1))


class FindsBlue:
    threshold = 0.0

    def __init__(self):
        self.calls = 0

    def scores(self, image):
        self.calls += 1
        return ((image[..., 2].astype(np.float32) - image[..., 0] - 30) / 10).clip(-9, 9)[None]


def twins(shift_px):
    """Two blue bars that move alike, and the mask of the left one."""
    image, true = TISSUE.copy(), np.zeros(SIZE[::-1], np.uint8)
    rows = slice(100 + shift_px, 200 + shift_px)
    image[rows, 60:110] = image[rows, 210:260] = (40, 60, 200)
    true[rows, 60:110] = 1
    return image, true


class FindsLeftBlue(FindsBlue):
    """Colour alone cannot carry this."""

    def scores(self, image):
        return np.where(np.arange(SIZE[0]) < 160, super().scores(image), np.float32(-9))


def scene(tissue, shift_px, tool=True):
    image, mask = tissue.copy(), np.zeros(SIZE[::-1], np.uint8)
    if tool:
        cv2.line(mask, (60, 300), (150, 120), 1, 40)
    image[mask > 0] = (40, 60, 200)
    shift = np.float32([[1, 0, shift_px], [0, 1, 0]])
    return [cv2.warpAffine(picture, shift, SIZE, borderMode=cv2.BORDER_REFLECT) for picture in (image, mask)]


def test_a_mask_moves_with_the_picture_and_is_renewed_in_time():
    network = FindsBlue()
    model = PropagatedModel(network, max_interval=4)
    for index in range(9):
        image, true = scene(TISSUE, 2 * index)
        found = model.labels(image, NO_BORDER)
        assert (found & true).sum() / (found | true).sum() > 0.93
        assert network.calls == 1 + index // 4


def test_a_tool_is_told_from_tissue_of_its_colour_between_the_networks_frames():
    network = FindsLeftBlue()
    model = PropagatedModel(network, max_interval=6)
    for index in range(6):
        image, true = twins(-3 * index)
        found = model.labels(image, NO_BORDER)
        assert (found & true).sum() / (found | true).sum() > 0.88
    assert network.calls == 1


def test_a_tool_that_moves_over_still_tissue_keeps_its_outline_without_the_network():
    network = FindsBlue()
    model = PropagatedModel(network, max_interval=6)
    for index in range(6):
        true = scene(TISSUE, 5 * index)[1]
        found = model.labels(np.where(true[..., None], np.uint8([40, 60, 200]), TISSUE), NO_BORDER)
        assert (found & true).sum() / (found | true).sum() > 0.97
    assert network.calls == 1


def test_tissue_that_slides_under_the_border_does_not_wake_the_network():
    network = FindsBlue()
    model = PropagatedModel(network, max_interval=6)
    border = cv2.circle(np.full_like(NO_BORDER, 255), (160, 128), 140, 0, cv2.FILLED)
    for index in range(6):
        model.labels(cv2.copyTo(scene(TISSUE, 3 * index)[0], ~border), border)
    assert network.calls == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (scene(TISSUE, 0), scene(OTHER_TISSUE, 0)),
        (scene(TISSUE, 0, tool=False), scene(TISSUE, 0)),
        (scene(TISSUE, 0), scene(TISSUE, 0, tool=False)),
        (scene(TISSUE, 0), scene(cv2.circle(TISSUE.copy(), (315, 60), 12, (40, 60, 200), cv2.FILLED), 0)),
        [(image // 5, mask) for image, mask in (scene(TISSUE, 0, tool=False), scene(TISSUE, 0))],
    ],
    ids=["another scene", "a tool enters", "a tool leaves", "a small tip enters", "in dim light"],
)
def test_a_frame_that_flow_cannot_explain_goes_to_the_network(first, second):
    network = FindsBlue()
    model = PropagatedModel(network, max_interval=4)
    for image, _ in (first, second):
        model.labels(image, NO_BORDER)
    assert network.calls == 2


@pytest.mark.parametrize("second_at", range(2, 7))
def test_a_small_tip_soon_after_another_reaches_the_network_at_most_a_frame_late(second_at):
    network, image = FindsBlue(), TISSUE.copy()
    model = PropagatedModel(network, max_interval=20)
    for index in range(max(second_at, 3) + 1):
        if index in (1, second_at):
            image[120:132, 40 * index : 40 * index + 12] = 40, 60, 200
        model.labels(image, NO_BORDER)
    assert network.calls == 3


class Gated(FindsLeftBlue):
    """Every answer takes a second on the clock, and all but the first wait for the gate."""

    def __init__(self):
        super().__init__()
        self.gate, self.now_s, self.broken = threading.Semaphore(0), 0.0, False

    def scores(self, image):
        assert not self.calls or self.gate.acquire(timeout=10)
        self.now_s += 0 if self.calls else 1
        if self.broken:
            raise MemoryError
        return super().scores(image)


@pytest.fixture
def live(monkeypatch):
    network = Gated()
    monkeypatch.setattr(propagation, "time", SimpleNamespace(monotonic=lambda: network.now_s))
    model = PropagatedModel(network, max_interval=2, live=True)

    def overlap(image, true):
        found = model.labels(image, NO_BORDER)
        return (found & true).sum() / (found | true).sum()

    yield network, overlap
    network.gate.release(99)


def test_live_frames_pass_a_busy_network_for_a_while_and_its_late_answer_is_brought_up_to_date(live):
    network, overlap = live
    assert min(overlap(*twins(-3 * index)) for index in range(6)) > 0.88
    assert network.calls == 1
    threading.Timer(0.1, network.gate.release).start()
    assert overlap(*twins(-18)) > 0.88
    assert network.calls == 2


def test_a_live_frame_of_another_scene_waits_for_the_network(live):
    network, overlap = live
    network.gate.release(99)
    overlap(*scene(TISSUE, 0))
    assert overlap(*scene(OTHER_TISSUE, -40)) > 0.93
    assert network.calls == 2


def test_a_camera_that_leaves_the_network_time_gets_what_a_recording_gets(live):
    network, overlap = live
    network.gate.release(99)
    for index in range(7):
        network.now_s += 4
        overlap(*scene(TISSUE, index))
        assert network.calls == 1 + index // 2


def test_a_faster_camera_does_not_make_the_network_run_more_often(monkeypatch):
    network, now_s = FindsBlue(), [0.0]
    monkeypatch.setattr(propagation, "time", SimpleNamespace(monotonic=lambda: now_s[0] + 0.02 * network.calls))

    def calls_in_two_seconds(rate_hz):
        model, before = PropagatedModel(network, max_interval=6, live=True), network.calls
        model._network = propagation.BackgroundWorker(threaded=False)
        for _ in range(2 * rate_hz):
            now_s[0] += 1 / rate_hz
            model.labels(TISSUE, NO_BORDER)
        return network.calls - before

    assert calls_in_two_seconds(30) == 10
    assert calls_in_two_seconds(120) <= 14


def test_a_failure_beside_live_frames_is_raised_once(live):
    network, overlap = live
    for index in range(6):
        overlap(*scene(TISSUE, index))
    network.broken = True
    network.gate.release(99)
    with pytest.raises(MemoryError):
        overlap(*scene(TISSUE, 6))
    network.broken = False
    assert overlap(*twins(0)) > 0.93


@pytest.mark.parametrize("enters_at", [2, 3, 4, 5])
def test_a_new_tip_is_masked_within_two_live_frames_however_slow_the_network(monkeypatch, enters_at):
    class Unfinished(Future):
        def done(self):
            return False

    def submit(_, work):
        (future := Unfinished()).set_result(work())
        return future

    network = FindsBlue()
    monkeypatch.setattr(propagation, "time", SimpleNamespace(monotonic=lambda: network.calls))
    monkeypatch.setattr(propagation.BackgroundWorker, "submit", submit)
    model, tip = PropagatedModel(network, max_interval=2, live=True), np.s_[120:136, 150:166]
    for index in range(enters_at + 3):
        image = TISSUE.copy()
        image[tip] = (40, 60, 200) if index >= enters_at else image[tip]
        found = model.labels(image, NO_BORDER)[128, 158]
        assert not found or index > enters_at  # it did not simply wait
    assert found
