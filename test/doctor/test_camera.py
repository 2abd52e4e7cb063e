import itertools
import threading

import numpy as np
import pytest

pytest.importorskip("rclpy")

import rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image

from stitch_inferencer_ros.doctor.camera import check_cameras
from stitch_inferencer_ros.doctor.finding import Level
from stitch_inferencer_ros.phantom import StereoPhantom
from support.ros import FRAME_NS, image_message, started_context, wait_for
from support.stereo import camera_infos

SIZE = (160, 120)


@pytest.fixture(scope="module", autouse=True)
def cameras():
    """A calibrated best-effort pair, a binned camera, and a frozen camera with no stamps and an example calibration."""
    context = started_context()
    node, stop = rclpy.create_node("cameras", context=context), threading.Event()
    left, right = (CameraInfo(**vars(info)) for info in camera_infos(StereoPhantom(SIZE)))
    large = vars(camera_infos(StereoPhantom((320, 240)))[0])
    binned = CameraInfo(**large | {"binning_x": 2, "binning_y": 2})
    infos = {"/rig/left": left, "/rig/right": right, "/binned": binned, "/sloppy": CameraInfo(**large)}
    images = {name: node.create_publisher(Image, f"{name}/image_raw", qos_profile_sensor_data) for name in infos}
    calibrations = {name: node.create_publisher(CameraInfo, f"{name}/camera_info", 1) for name in infos}

    def publish():
        noise, shape = np.random.default_rng(0), (SIZE[1], SIZE[0], 3)
        for stamp_ns in itertools.takewhile(lambda _: not stop.wait(0.03), itertools.count(10**9, FRAME_NS)):
            for name, stamp in zip(infos, (stamp_ns, stamp_ns + 10**7, stamp_ns, 0), strict=True):
                picture = noise.integers(0, 256 if stamp else 1, shape, np.uint8)
                images[name].publish(image_message(picture, stamp, "bgr8"))
                calibrations[name].publish(infos[name])

    thread = threading.Thread(target=publish)
    thread.start()
    yield
    stop.set()
    thread.join()
    node.destroy_node()
    context.shutdown()


def findings_of(*topics):
    return {finding.subject: finding for finding in check_cameras(topics)}


def test_a_good_pair():
    found = findings_of("rig/left/image_raw", "/rig/right/image_raw")

    assert "best effort" in found["/rig/left/image_raw"].text
    assert found["encoding"].text == "bgr8, 160 x 120"
    assert "Hz" in found["rate"].text
    assert found["pairing"].text.endswith("10.0 ms apart")
    assert found["calibration"].text == "a baseline of 5.00 mm"
    assert not {"stamps", "picture"} & found.keys()


def test_missing_stamps_a_frozen_picture_and_an_example_calibration_are_pointed_out():
    found = findings_of("/sloppy/image_raw")

    assert found["stamps"].level is found["picture"].level is found["calibration"].level is Level.WARN
    assert "320 x 240" in found["calibration"].text


def test_a_binned_camera_is_calibrated():
    assert findings_of("/binned/image_raw")["calibration"].level is Level.OK


def test_a_wrong_name_gets_the_right_ones(monkeypatch):
    monkeypatch.setattr("stitch_inferencer_ros.nodes.clients.camera_probe.LISTEN_S", 1.0)

    def names_the_right_one():
        (finding,) = check_cameras(["/rig/image_raw"])
        assert finding.level is Level.FAIL
        return "/rig/left/image_raw" in finding.remedy

    wait_for(names_the_right_one)  # on a busy machine, discovery may take longer
