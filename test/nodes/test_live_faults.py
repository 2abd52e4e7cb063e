"""Models that hang or throw, cameras that stop, and nodes that are killed."""

import math

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.duration import Duration
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.msg import Homography, Regions, Target, Targets, TargetSigmas
from stitch_inferencer_ros.nodes.base.items import messages
from stitch_inferencer_ros.srv import AddRegion, RemoveRegion
from support import late_tracker, ros_models
from support.ros import NO_NETWORKS, ONE_PROCESS, STAGES, Graph, MonoGraph, pixels, stamp_of, wait_for


@pytest.fixture(scope="module")
def cue(tmp_path_factory):
    file = tmp_path_factory.mktemp("faults") / "cue"
    file.touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAULT_FILE", str(file))
        yield file


@pytest.fixture(scope="module")
def running(cue):
    with MonoGraph({"model": f"{ros_models.__file__}:faulty_segmenter", "node.history_mb": 1, **NO_NETWORKS}) as graph:
        graph.connect().labels = graph.listen("segmentation/labels", Image)
        yield graph


@pytest.fixture
def graph(running, cue, frames):
    cue.write_text("")
    assert running.call("clear_targets", Trigger).success
    running.wait_until_known(*STAGES)  # one may have been respawned
    running.labels.stamped(stamp_of(running.show_until_through(frames[0])[0]))
    with running.borrowed():
        yield running


def wait_for_respawn(graph, node, old):
    wait_for(lambda: not old.is_running())
    graph.status(node, lambda _, values: (values["state"], values["received"]) == ("active", "0"))
    graph.wait_until_known(node)


def test_a_model_that_hangs_stalls_neither_stitching_nor_targets_nor_labels(graph, frames, cue):
    answered, dropped = len(graph.labels), graph.count("inference_node", "segmentation.dropped")
    cue.write_text("hang")
    assert graph.add_target(150, 110).success
    for frame in frames[:10]:
        homography, targets = graph.show(frame)
    assert [target.state for target in targets.targets] == [Target.VISIBLE]
    labels = pixels(graph.labels.stamped(stamp_of(homography)))
    assert len(graph.labels) == answered + 10
    assert np.mean((labels == frame.image.argmax(axis=2))[60:180, 80:240]) > 0.95

    dropped = graph.count("inference_node", "segmentation.dropped") - dropped  # before the model takes the next
    cue.write_text("")
    assert dropped == 8


@pytest.mark.parametrize("error", ["no such organ in tensorrt_models", "CUDA error: out of memory"])
def test_a_model_that_throws_costs_only_its_labels(graph, frames, cue, error):
    pid = graph.process_of("inference_node").pid
    cue.write_text(error)
    for frame in frames[:3]:
        graph.show(frame)
    status, _ = graph.status("inference_node", lambda status, _: error in status.message)
    assert status.level == DiagnosticStatus.ERROR
    assert graph.log.count(error) == 1

    cue.write_text("")
    graph.labels.stamped(stamp_of(graph.show(frames[3])[0]))
    assert graph.process_of("inference_node").pid == pid


def test_when_the_camera_stops_targets_are_lost_until_it_resumes(graph, frames):
    regions, sigmas = graph.listen("regions", Regions), graph.listen("targets/sigma", TargetSigmas)
    graph.add_target(150, 110)
    added = graph.call("add_region", AddRegion, polygon=messages.polygon([(130, 90), (190, 100), (150, 150)]))
    _, fresh = graph.show(frames[0])
    stale, listed, sigma = (
        inbox.wait(lambda one: one.stale and one.header == fresh.header) for inbox in (graph.targets, regions, sigmas)
    )
    assert [(region.state, region.polygon, region.hidden_share) for region in listed.regions] == [(Target.LOST, [], 1)]
    assert graph.call("remove_region", RemoveRegion, id=added.id).success
    assert math.isnan(sigma.sigma_px[0])
    assert stale.targets[0].state == Target.LOST
    assert math.isnan(stale.targets[0].x)
    assert stale.targets[0].unseen_s >= 0.7
    graph.status("mask_node", lambda status, _: "no frames from" in status.message and "image_raw" in status.message)

    assert graph.show(frames[1])[1].targets[0].state == Target.VISIBLE


def test_a_frozen_camera_counts_as_stopped_unless_that_check_is_off(graph, frames):
    graph.add_target(150, 110)
    limit_s = Config().node.frozen_after_s
    for _ in range(round(30 * limit_s) + 2):  # with the check off, every repeat is answered
        assert graph.show(frames[0])[1].targets[0].state == Target.VISIBLE

    assert graph.set_parameter("mask_node", "node.frozen_after_s", limit_s).successful
    graph.show(frames[1])
    heard = len(graph.targets)
    wait_for(lambda: graph.publish(frames[1]) and "is frozen" in graph.log, period_s=0.02)
    status, _ = graph.status("mask_node", lambda status, _: "scope/image_raw is frozen" in status.message)
    assert status.level == DiagnosticStatus.ERROR
    wait_for(lambda: graph.publish(frames[1]) and graph.targets[heard:] and graph.targets[-1].stale, period_s=0.05)
    assert graph.targets[-1].targets[0].state == Target.LOST

    assert graph.show(frames[2])[1].targets[0].state == Target.VISIBLE
    graph.status("mask_node", lambda status, _: "frozen" not in status.message)
    assert graph.set_parameter("mask_node", "node.frozen_after_s", 0).successful


def test_the_last_target_can_be_removed_while_the_camera_is_stopped(graph, frames):
    graph.add_target(150, 110)
    graph.show(frames[0])
    heard = len(graph.targets)
    assert graph.call("clear_targets", Trigger).success
    assert graph.targets.wait(lambda targets: not targets.targets, heard).stale


def test_a_killed_mask_node_comes_back_to_the_same_map(graph, frames):
    before, _ = graph.show(frames[0])
    old = graph.process_of("mask_node")
    old.kill()
    wait_for_respawn(graph, "mask_node", old)
    after = graph.show_until_through(frames[1])[0]
    assert (after.session, after.epoch, after.status) == (before.session, before.epoch, Homography.TRACKING)


def test_a_killed_stitch_node_comes_back_with_a_new_session(graph, frames):
    graph.add_target(150, 110)
    before, _ = graph.show(frames[0])
    old = graph.process_of("stitch_node")
    old.kill()
    wait_for_respawn(graph, "stitch_node", old)
    after, targets = graph.show_until_through(frames[0])
    assert after.session != before.session
    assert [target.state for target in targets.targets] == [Target.LOST]


def test_a_killed_inference_node_comes_back_and_reuses_no_id(graph, frames):
    first = graph.add_target(150, 110)
    _, before = graph.show(frames[0])
    old = graph.process_of("inference_node")
    old.kill()
    wait_for_respawn(graph, "inference_node", old)

    assert "never reused" in graph.add_target(100, 100, id=first.id).message
    second = graph.add_target(100, 100)
    _, after = graph.show_until_through(frames[0])
    assert (after.session, [target.id for target in after.targets]) == (before.session, [second.id])
    assert second.id > first.id


def test_a_gpu_error_restarts_the_node_and_its_lease_tells_subscribers(graph, frames, cue):
    changes = []
    qos = QoSProfile(depth=1, liveliness_lease_duration=Duration(seconds=1))
    graph.listen("targets", Targets, qos, event_callbacks=SubscriptionEventCallbacks(liveliness=changes.append))
    wait_for(lambda: changes and changes[-1].alive_count)
    before, old = graph.show(frames[0])[0], graph.process_of("inference_node")
    graph.labels.stamped(stamp_of(before))

    old.suspend()
    wait_for(lambda: changes[-1].not_alive_count)
    old.resume()
    wait_for(lambda: changes[-1].alive_count)

    cue.write_text("CUDA error: an illegal memory access was encountered")
    graph.show(frames[1])
    wait_for(lambda: "only a new process" in graph.log)
    cue.write_text("")
    wait_for_respawn(graph, "inference_node", old)
    after, _ = graph.show_until_through(frames[2])
    assert (after.session, after.epoch) == (before.session, before.epoch)


def test_a_late_tracker_says_nothing_of_frames_that_were_declared_stale(frames):
    with MonoGraph({"tracker": f"{late_tracker.__file__}:LateTracker"} | ONE_PROCESS | NO_NETWORKS) as graph:
        graph.connect().show_until_through(frames[0])
        graph.add_target(150, 110)

        def send(count):
            for frame in frames[:count]:
                graph.homographies.stamped(stamp_ns := graph.publish(frame))
                wait_until_tracked()
            return stamp_ns

        def wait_until_tracked():
            sent = len(graph.homographies)
            graph.status("inference_node", lambda _, v: int(v["processed"]) + int(v["dropped"]) >= sent)

        before_the_pause = send(5)
        graph.status("inference_node", lambda status, _: "no frames from" in status.message)
        graph.targets.stamped(send(3))
        assert before_the_pause not in map(stamp_of, graph.targets)


def model_is_idle(values):
    received, processed, dropped = (int(values[f"segmentation.{key}"]) for key in ("received", "processed", "dropped"))
    return received <= processed + dropped + int(values["errors"])


def test_a_slow_models_overlay_outlasts_the_recent_frames(graph, frames, cue):
    overlays = graph.listen("overlay/image", Image)
    wait_for(lambda: graph.show(frames[0]) and overlays)
    overlays.stamped(stamp_of(graph.show(frames[0])[0]))
    graph.status("inference_node", lambda _, values: model_is_idle(values))
    cue.write_text("hang")
    first, *_ = [graph.show(frame)[0] for frame in frames[:10]]
    cue.write_text("once")
    assert overlays.stamped(stamp_of(first))


def test_a_corrupt_model_ends_the_launch_by_name(tmp_path):
    model = tmp_path / "organs.onnx"
    model.write_bytes(b"not a network")
    with Graph("mono", {"model": model, **NO_NETWORKS}, exit_status=2) as graph:
        graph.wait_for_the_end()
        assert graph.log.count("organs.onnx") >= 1
        assert "starting it again" not in graph.log
