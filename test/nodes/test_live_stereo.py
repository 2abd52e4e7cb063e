"""The stereo phantom: 5 mm of baseline, distortion, and stamps 10 ms apart."""

import math

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point
from sensor_msgs.msg import CameraInfo
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from stitch_inferencer_ros.msg import Target3D, Targets, Targets3D
from stitch_inferencer_ros.nodes.eye_pairs import Order
from stitch_inferencer_ros.phantom import LEFT, RIGHT, StereoPhantom
from stitch_inferencer_ros.srv import RemoveTarget
from support.ros import (
    FRAME_NS,
    NO_NETWORKS,
    ONE_PROCESS,
    PATIENT,
    Graph,
    image_message,
    repeat_until,
    stamp_of,
    wait_for,
)

EYES = ("left", "right")
NODES = ("stereo_node", *(f"{eye}/{stage}_node" for eye in EYES for stage in ("mask", "stitch", "inference")))
SIZE = (640, 480)
POINTS = np.array([[x, y] for x in (220, 290, 360, 430) for y in (160, 240, 320)], float)


@pytest.fixture(scope="module")
def phantom():
    return StereoPhantom(SIZE)


def camera_infos(phantom, size=SIZE):
    left, right = phantom.eyes[LEFT], phantom.eyes[RIGHT]
    lenses = (left.camera_matrix, left.distortion, right.camera_matrix, right.distortion)
    r1, r2, p1, p2, *_ = cv2.stereoRectify(*lenses, SIZE, right.rotation, right.translation_m)
    return [
        CameraInfo(
            width=size[0],
            height=size[1],
            distortion_model="plumb_bob",
            d=eye.distortion.tolist(),
            k=eye.camera_matrix.ravel(),
            r=r.ravel(),
            p=p.ravel(),
        )
        for eye, r, p in ((left, r1, p1), (right, r2, p2))
    ]


class Rig(Graph):
    """Two cameras, each with tool masks and a calibration."""

    def __init__(self):
        topics = {eye: f"{{ns}}/rig/{eye}/image_raw" for eye in EYES}
        super().__init__("stereo", topics | {f"{eye}_masks": f"{{ns}}/rig/{eye}/tools" for eye in EYES} | PATIENT)
        self._stamp_ns = 0

    def connect(self):
        self.wait_until_active(*NODES)
        self.targets = [self.listen(f"{eye}/targets", Targets) for eye in EYES]
        self.targets_3d = self.listen("targets_3d", Targets3D)
        self.cameras = [self.publisher(f"rig/{eye}/image_raw") for eye in EYES]
        self.masks = [self.publisher(f"rig/{eye}/tools") for eye in EYES]
        self.infos = [self.publisher(f"rig/{eye}/camera_info", CameraInfo) for eye in EYES]
        self.wait_until_known(*NODES)

    def calibrate(self, infos):
        for publisher, info in zip(self.infos, infos, strict=False):
            publisher.publish(info)

    def publish(self, pair):
        """Does not wait for a result. Returns each eye's stamp."""
        self._stamp_ns += FRAME_NS
        stamps = [self._stamp_ns + frame.stamp_ns - pair[0].stamp_ns for frame in pair]
        for camera, masks, frame, stamp_ns in zip(self.cameras, self.masks, pair, stamps, strict=False):
            masks.publish(image_message(frame.tool_mask, stamp_ns))
            camera.publish(image_message(frame.image, stamp_ns))
        return stamps

    def show_in_2d(self, pair):
        return [inbox.stamped(stamp_ns) for inbox, stamp_ns in zip(self.targets, self.publish(pair), strict=False)]

    def show(self, pair):
        left, _ = self.show_in_2d(pair)
        return self.targets_3d.stamped(stamp_of(left))

    def show_until(self, pair, infos, condition):
        """For a stereo node that may still be discovering the eyes."""
        repeat_until(lambda: (self.calibrate(infos), self.show_in_2d(pair)), condition)


@pytest.fixture(scope="module")
def pair(phantom):
    return phantom.frame(0)


@pytest.fixture(scope="module")
def running(pair):
    with Rig() as rig:
        rig.connect()
        repeat_until(lambda: rig.publish(pair), lambda: all(rig.targets), "both eyes' targets")
        rig.show_in_2d(pair)
        yield rig


@pytest.fixture
def rig(running, phantom, pair):
    heard = len(running.targets_3d)
    running.show_until(pair, camera_infos(phantom), lambda: running.targets_3d[heard:])
    running.show(pair)
    for service in ("clear_targets", "left/reset", "right/reset"):
        assert running.call(service, Trigger).success
    running.show(pair)
    with running.borrowed():
        yield running


def test_a_bad_calibration_is_an_error_and_2d_goes_on(rig, phantom, pair):
    assert rig.change_state("stereo_node", "deactivate", "cleanup", "configure", "activate")  # to forget the good one
    rig.wait_until_known("stereo_node")
    heard, added = len(rig.targets_3d), rig.add_target(320, 240)
    assert added.success
    assert "only in 2D" in added.message
    for infos, cause in [
        ([], "none for the left"),
        ([camera_infos(phantom)[0]] * 2, "no baseline"),
        (camera_infos(phantom, (320, 240)), "320 x 240"),
    ]:
        rig.show_until(pair, infos, lambda cause=cause: cause in rig.status("stereo_node")[0].message)
        status, _ = rig.status("stereo_node")
        assert status.level == DiagnosticStatus.ERROR
        assert "rig/left/camera_info" in status.message
        assert [target.id for target in rig.show_in_2d(pair)[0].targets] == [added.id]
    assert not rig.targets_3d[heard:]


def test_positions_are_right_to_a_millimetre_and_sigma_is_honest(rig, phantom):
    ids = [rig.add_target(x, y).id for x, y in POINTS]
    errors_m, covered = {state: [] for state in range(4)}, []
    for index in range(1, 70):
        message = rig.show(phantom.frame(index))
        assert [target.id for target in message.targets] == ids
        for target, truth in zip(message.targets, phantom.positions_m(POINTS, index), strict=True):
            error_m = math.dist((target.position.x, target.position.y, target.position.z), truth)
            errors_m[target.state].append(error_m)
            covered.append(error_m <= 2 * target.sigma_m)

    for state in ("VISIBLE", "OCCLUDED"):  # shown by `pytest -s`
        errors_mm = 1000 * np.array(errors_m[getattr(Target3D, state)])
        print(f"{state}: {len(errors_mm)} positions, median and p95 {np.percentile(errors_mm, [50, 95]).round(2)} mm")
    print(f"within two sigma: {np.mean(covered):.3f} of {len(covered)}")
    assert message.header.frame_id == "scope"
    assert len(errors_m[Target3D.OCCLUDED]) > 20
    assert np.median(errors_m[Target3D.VISIBLE]) < 0.001
    assert np.median(errors_m[Target3D.OCCLUDED]) < 0.002
    assert np.mean(covered) >= 0.9


def test_a_click_in_the_left_eye_is_a_3d_target_until_it_is_removed(rig, phantom, pair):
    markers = rig.listen("markers", MarkerArray)
    rig.wait_until_known("stereo_node")
    rig.publisher("left/overlay/image_mouse_left", Point).publish(Point(x=320.0, y=240.0))
    (target,) = wait_for(lambda: rig.show(pair).targets)
    assert target.position.z == pytest.approx(phantom.positions_m(np.array([[320.0, 240.0]]), 0)[0, 2], abs=0.002)
    assert [right_match.id for right_match in rig.show_in_2d(pair)[1].targets] == [target.id]
    markers.wait(lambda array: any(marker.text == str(target.id) for marker in array.markers))

    assert rig.call("remove_target", RemoveTarget, id=target.id).success
    assert [list(eye.targets) for eye in rig.show_in_2d(pair)] == [[], []]
    assert "outside" in rig.add_target(900, 10).message


def test_a_right_match_is_found_again_when_the_right_eye_loses_its_map(rig, pair):
    rig.add_target(320, 240)
    (before,) = rig.show(pair).targets
    assert rig.call("right/reset", Trigger).success
    (after,) = [rig.show(pair) for _ in range(3)][-1].targets
    assert (after.id, after.state) == (before.id, Target3D.VISIBLE)
    assert after.position.z == pytest.approx(before.position.z, abs=0.001)


def test_frames_that_only_one_eye_kept_count_as_dropped(rig, pair):
    before = rig.count("stereo_node", "dropped")
    rig.show_in_2d(pair[:1])
    rig.show(pair)
    assert rig.status("stereo_node", lambda _, values: int(values["dropped"]) == before + 1)


def test_a_restarted_stereo_node_leaves_no_right_match_behind(rig, phantom, pair):
    old = rig.process_of("stereo_node")
    added = rig.add_target(320, 240)
    rig.show(pair)
    old.kill()
    wait_for(lambda: not old.is_running())
    heard = len(rig.targets_3d)

    def resumed():
        return any(target.state == Target3D.VISIBLE for message in rig.targets_3d[heard:] for target in message.targets)

    rig.status("stereo_node", lambda _, values: (values["state"], values["received"]) == ("active", "0"))
    rig.show_until(pair, camera_infos(phantom), resumed)
    assert rig.call("remove_target", RemoveTarget, id=added.id).success
    assert [list(eye.targets) for eye in rig.show_in_2d(pair)] == [[], []]


def test_streams_without_stamps_recover_from_a_lost_message():
    order = Order()
    in_step = [(side, 0.033 * frame + 0.005 * side) for frame in range(3) for side in (0, 1)]
    assert not any(order.has_slipped(side, 0, now_s) for side, now_s in in_step[:2])
    # Each left message finds that the right one came with the frame before, so it must not be joined with that.
    assert [order.has_slipped(side, 0, now_s) for side, now_s in in_step[2:]] == [True, False, True, False]
    assert not order.has_slipped(0, 99, 0.099)


def test_side_by_side_with_a_calibration_file_until_the_camera_stops(phantom, tmp_path):
    phantom.write_calibration(tmp_path / "calibration.yaml")
    arguments = {"image": "{ns}/both", "calibration": tmp_path / "calibration.yaml", "stereo.frame_id": "/tip"}
    with Graph("stereo", arguments | ONE_PROCESS | NO_NETWORKS) as graph:
        graph.wait_until_active(*NODES)
        targets_3d, camera = graph.listen("targets_3d", Targets3D), graph.publisher("both")
        wait_for(lambda: camera.get_subscription_count() == 2)
        graph.wait_until_known("stereo_node")
        assert graph.add_target(320, 240).success
        camera.publish(image_message(np.hstack([eye.image for eye in phantom.frame(0)]), 10**9))

        fresh, stale = targets_3d.number(0), targets_3d.number(1)
        assert fresh.header.frame_id == "tip"
        truth = phantom.positions_m(np.array([[320.0, 240.0]]), 0)[0]
        assert fresh.targets[0].position.z == pytest.approx(truth[2], rel=0.05)
        assert (stale.stale, stale.targets[0].state) == (True, Target3D.LOST)
        assert math.isnan(stale.targets[0].position.z)
