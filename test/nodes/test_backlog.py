import threading

import pytest

from stitch_inferencer_ros.nodes.backlog import Backlog


def waiter(backlog):
    thread = threading.Thread(target=backlog.wait, daemon=True)
    thread.start()
    thread.join(0.1)
    return thread


@pytest.mark.parametrize("finished", [1, 2], ids=["in turn", "after a dropped one"])
def test_a_third_frame_waits_until_one_is_finished(finished):
    backlog = Backlog(patience_s=60)
    for sequence in range(3):
        backlog.sent(sequence)
    backlog.finished(0)
    waiting = waiter(backlog)
    assert waiting.is_alive()
    backlog.finished(finished)
    waiting.join(10)
    assert not waiting.is_alive()


def test_a_node_that_never_answered_is_not_waited_for():
    backlog = Backlog(patience_s=60)
    for sequence in range(3):
        backlog.sent(sequence)
    (waiting := waiter(backlog)).join(10)
    assert not waiting.is_alive()


def test_a_node_that_fell_silent_is_waited_for_only_once(monkeypatch):
    backlog = Backlog(patience_s=0.01)
    backlog.finished(0)
    for sequence in range(1, 3):
        backlog.sent(sequence)
    backlog.wait()
    monkeypatch.setattr(backlog, "_patience_s", 60)
    (waiting := waiter(backlog)).join(10)
    assert not waiting.is_alive()
