"""Whatever real cameras and outside models send. The nodes share one process here."""

import array

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from hypothesis import given
from hypothesis import strategies as st
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image
from std_srvs.srv import Trigger

from stitch_inferencer_ros.io.messages.encodings import CAMERA_ENCODINGS
from stitch_inferencer_ros.msg import Homography, MappedFrame, MaskedFrame, Target
from support.image_messages import BAYER, EXACT_COLOUR, YUV_LUMA_FIRST, compressed, encoded
from support.ros import (
    NO_NETWORKS,
    ONE_PROCESS,
    PATIENT,
    MonoGraph,
    header,
    image_message,
    pixels,
    repeat_until,
    stamp_of,
    wait_for,
)


@pytest.fixture(scope="module")
def running(frames):
    with MonoGraph({"use_sim_time": "true"} | ONE_PROCESS | NO_NETWORKS | PATIENT) as graph:
        graph.connect().masked = graph.listen("masked_frame", MaskedFrame)
        graph.wait_until_known("mask_node")
        graph.show_until_through(frames[0])
        yield graph


@pytest.fixture
def graph(running):
    assert running.call("reset", Trigger).success
    assert running.call("clear_targets", Trigger).success
    with running.borrowed():
        yield running


@pytest.fixture
def restart_camera(running, frames):
    def restart(topic="scope/image_raw", kind=Image, reliable=True):
        running.node.destroy_publisher(running.camera)
        camera = running.camera = running.publisher(topic, kind, reliable)

        def qos_matches():
            readers = running.node.get_subscriptions_info_by_topic(camera.topic_name)
            return [reader.qos_profile.reliability for reader in readers] == [camera.qos_profile.reliability]

        wait_for(lambda: qos_matches() and camera.get_subscription_count())
        return running

    yield restart
    restart().show_until_through(frames[0])


def decoded(graph, message, camera=None):
    start = len(graph.masked)
    graph.send(message, camera)
    return pixels(graph.masked.stamped(stamp_of(message), start).image)


def compressed_message(picture, suffix, stamp_ns):
    fields = compressed(picture, suffix)
    return CompressedImage(header=header(stamp_ns), format=fields.format, data=array.array("B", fields.data.tobytes()))


def raw_message(picture, encoding, stamp_ns, **layout):
    fields = vars(encoded(picture, encoding, **layout))
    return Image(header=header(stamp_ns), **fields | {"data": array.array("B", fields["data"].tobytes())})


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


def test_frames_reach_the_next_node_without_dds(graph, frames):
    graph.show(frames[0])
    assert graph.node.count_subscribers("mapped_frame") == 0
    assert graph.process_of("mask_node").pid == graph.process_of("inference_node").pid


@pytest.mark.parametrize("encoding", [*EXACT_COLOUR, *YUV_LUMA_FIRST, *BAYER])
def test_every_colour_encoding_gives_the_frame(graph, frames, encoding):
    message = raw_message(frames[0].image, encoding, graph.next_stamp())
    assert difference(decoded(graph, message), frames[0].image) <= (0 if encoding in EXACT_COLOUR else 4)


@pytest.mark.parametrize(("encoding", "bits"), [("mono8", 8), ("mono16", 10), ("mono16", 12), ("mono16", 16)])
def test_big_endian_grey_with_padded_rows_and_an_odd_size(graph, frames, encoding, bits):
    picture = frames[0].image[:239, : 301 + bits]
    message = raw_message(picture, encoding, graph.next_stamp(), bits=bits, big_endian=True, padding=6)
    assert difference(decoded(graph, message)[..., 1], picture[..., 1]) <= 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"data": array.array("B", b"short")}, "too short"),
        ({"width": 0, "height": 0}, "empty"),
        ({"encoding": "hologram"}, "unknown encoding"),
        ({"width": 60_000, "height": 60_000, "step": 180_000}, "8K"),
    ],
)
def test_a_malformed_message_is_dropped_counted_and_logged_once(graph, frames, fields, cause):
    before, _ = graph.show(frames[0])
    count, logged = graph.count("mask_node", "malformed"), len(graph.log)
    message = image_message(frames[0].image, graph.next_stamp())
    for name, value in fields.items():
        setattr(message, name, value)
    for expected in (str(count + 1), str(count + 2)):
        graph.camera.publish(message)
        status, _ = graph.status("mask_node", lambda _, values, expected=expected: values["malformed"] == expected)

    assert status.level == DiagnosticStatus.WARN
    assert any(cause in line and "scope/image_raw" in line for line in graph.log.splitlines())
    assert graph.log[logged:].count(cause) <= 1  # none, if another test has had it logged
    after, _ = graph.show(frames[1])
    assert (after.status, after.epoch) == (Homography.TRACKING, before.epoch)


@given(
    encoding=st.sampled_from([*CAMERA_ENCODINGS, "", "32FC1"]),
    size=st.tuples(*[st.sampled_from([0, 1, 2, 3, 17, 64])] * 2),
    padding=st.sampled_from([-1, 0, 0, 1, 400]),
    seed=st.integers(0, 9),
    stamp_ns=st.sampled_from([0, 1, 10**9, 2 * 10**18]),
)
def test_no_message_breaks_a_node_or_a_matrix(running, frames, encoding, size, padding, seed, stamp_ns):
    layout = CAMERA_ENCODINGS.get(encoding, CAMERA_ENCODINGS["mono8"])
    step = max(0, size[0] * layout.channels * np.dtype(layout.dtype).itemsize + padding)
    data = array.array("B", np.random.default_rng(seed).bytes(step * size[1]))
    start = len(running.homographies)
    running.camera.publish(
        Image(header=header(stamp_ns), width=size[0], height=size[1], encoding=encoding, step=step, data=data)
    )
    running.show(frames[0])

    assert "failed" not in running.log
    for placed in running.homographies[start:]:
        matrices = [placed.frame_to_map, placed.frame_to_canvas, placed.frame_to_roi, placed.frame_to_panorama]
        assert placed.status == Homography.LOST or np.isfinite(matrices).all()


@pytest.mark.parametrize("stamp_ns", [0, 7 * 10**9])
def test_stamps_may_be_zero_or_repeat(graph, frames, stamp_ns):
    placed = [graph.show(frame, stamp_ns)[0] for frame in frames[:4]]
    assert [one.status for one in placed] == [Homography.STARTED, *[Homography.TRACKING] * 3]
    assert placed[3].time_s - placed[0].time_s == pytest.approx(0.1, abs=1e-3)


def test_a_bag_that_loops_under_its_own_clock_starts_an_epoch_each_time(graph, frames):
    clock, epochs = graph.publisher("/clock", Clock), []
    for frame, stamp_ns in list(zip(frames, (10**9, 2 * 10**9, 3 * 10**9), strict=False)) * 3:
        clock.publish(Clock(clock=header(stamp_ns).stamp))
        epochs.append(graph.show(frame, stamp_ns)[0].epoch)
    assert [epoch - epochs[0] for epoch in epochs] == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    graph.diagnostics.stamped(stamp_ns)


def test_a_stamp_that_jitters_backwards_costs_neither_the_map_nor_a_target(graph, frames):
    first, _ = graph.show(frames[0])
    added = graph.add_target(150, 110)
    graph.show(frames[1], stamp_of(first) - 2_000_000)
    after, targets = graph.show(frames[2])
    assert (after.status, after.epoch) == (Homography.TRACKING, first.epoch)
    assert {target.id: target.state for target in targets.targets}[added.id] == Target.VISIBLE


def test_a_new_resolution_starts_an_epoch(graph, frames):
    before, _ = graph.show(frames[0])
    after, _ = graph.send(image_message(cv2.resize(frames[1].image, (401, 301)), graph.next_stamp()))
    assert (after.status, after.epoch, after.frame_width) == (Homography.STARTED, before.epoch + 1, 401)


def test_a_flood_drops_frames_counts_them_and_never_builds_a_backlog(graph, frames):
    def totals():
        return [graph.status(node)[1] for node in ("mask_node", "stitch_node")]

    before, start = totals(), len(graph.homographies)
    flood = [image_message(frames[index % 8].image, graph.next_stamp()) for index in range(200)]
    for message in flood:
        graph.camera.publish(message)
    graph.homographies.stamped(stamp_of(flood[-1]), start)

    stitched = len(graph.homographies) - start
    dropped = sum(int(now["dropped"]) - int(then["dropped"]) for now, then in zip(totals(), before, strict=True))
    assert stitched < 100
    assert stitched + dropped == 200


def test_an_outside_models_late_labels_are_mapped_with_their_own_frame(graph, frames):
    rois, labels = graph.listen("roi/image", Image), graph.listen("segmentation/labels", Image)
    model = graph.publisher("roi/labels")
    graph.wait_until_known("inference_node")
    placed = [graph.show(frame)[0] for frame in frames]
    asked = next(one for one in placed[5:] if tuple(one.frame_to_roi) != tuple(placed[-1].frame_to_roi))

    def is_bright(image):
        return (image[..., 0] > np.median(frames[0].image[..., 0])).astype(np.uint8)

    model.publish(image_message(is_bright(pixels(rois.stamped(stamp_of(asked)))), stamp_of(asked)))
    answer = pixels(labels.stamped(stamp_of(asked)))
    frame = frames[placed.index(asked)]
    inside = np.s_[60:180, 80:240]
    assert np.array_equal(answer[inside], is_bright(frame.image)[inside])

    model.publish(image_message(answer, 5))
    graph.status("inference_node", lambda status, _: "too old" in status.message)


@pytest.mark.parametrize(
    ("topic", "kind", "reliable"),
    [
        ("scope/image_raw", Image, False),
        ("scope/image_raw/compressed", CompressedImage, False),
        ("scope/image_raw/compressed", CompressedImage, True),
    ],
)
def test_the_camera_may_restart_with_another_qos_or_format(restart_camera, frames, topic, kind, reliable):
    graph = restart_camera(topic, kind, reliable)
    image = frames[0].image
    if kind is Image:
        assert np.array_equal(decoded(graph, image_message(image, graph.next_stamp())), image)
        return
    assert np.array_equal(decoded(graph, compressed_message(image, ".png", graph.next_stamp())), image)
    assert (
        difference(
            decoded(graph, compressed_message(image[..., 0], ".jpeg", graph.next_stamp()))[..., 0], image[..., 0]
        )
        < 3
    )
    graph.camera.publish(CompressedImage(format="jpeg", data=array.array("B", b"\xff\xd8 no picture")))
    graph.status("mask_node", lambda status, _: "image_raw/compressed" in status.message)


def test_the_roi_is_sent_on_only_while_something_needs_it(frames):
    with MonoGraph(NO_NETWORKS | PATIENT) as graph:
        graph.connect().show_until_through(frames[0])
        graph.add_target(150, 110)
        mapped = graph.listen("mapped_frame", MappedFrame)
        homography, targets = graph.show(frames[1])
        assert not mapped.wait(lambda one: one.view.header == homography.header).view.roi.data
        assert homography.roi_width >= homography.frame_width
        assert [target.state for target in targets.targets] == [Target.VISIBLE]

        overlays = graph.listen("overlay/image", Image)
        repeat_until(lambda: graph.show(frames[2]), lambda: len(overlays), "an overlay")
        assert pixels(mapped[-1].view.roi).any()
