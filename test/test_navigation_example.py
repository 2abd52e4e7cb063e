"""examples/navigation_node.py, as its own process, on the live stereo graph."""

import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import Point, PointStamped, Pose, PoseStamped, Quaternion
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from stitch_inferencer_ros.core.share import share_folder
from stitch_inferencer_ros.msg import Targets3D
from stitch_inferencer_ros.phantom import StereoPhantom
from support.ros import NO_NETWORKS, PATIENT, Graph, header, image_message, stamp_of, wait_for

POINT = (150, 130)
# A quarter turn about z, so that the camera's x is the base's y.
CAMERA = Pose(position=Point(x=0.1, y=0.2, z=0.3), orientation=Quaternion(z=0.5**0.5, w=0.5**0.5))


@pytest.fixture
def phantom():
    return StereoPhantom((320, 240), tools=False)


@pytest.fixture
def graph(phantom, tmp_path):
    arguments = {"left": "{ns}/l", "right": "{ns}/r", "calibration": phantom.write_calibration(tmp_path / "c.yaml")}
    with Graph("stereo", arguments | {"one_process": "true"} | NO_NETWORKS | PATIENT) as graph:
        yield graph


@pytest.fixture
def log(graph, tmp_path):
    """Runs the example, and gives what it has logged."""
    words = [sys.executable, share_folder() / "examples" / "navigation_node.py", "--ros-args"]
    words += ["-r", f"__ns:={graph.namespace}"]
    for topic in ("targets_3d", "left/tool_free/image"):
        words += ["-r", f"/stitch/{topic}:={graph.namespace}/{topic}"]
    file = tmp_path / "navigation.log"
    with file.open("wb") as output, subprocess.Popen(words, stderr=output) as example:
        yield file.read_text
        example.terminate()
    assert "Traceback" not in file.read_text()


def test_it_follows_a_target_in_the_base_frame_and_holds_when_the_graph_hangs(phantom, graph, log):
    goals, holds = graph.listen("goal", PointStamped), graph.listen("hold", Bool)
    results = graph.listen("targets_3d", Targets3D)
    cameras = [graph.publisher("l"), graph.publisher("r")]
    poses = graph.publisher("camera_pose", PoseStamped)
    pair, stamps = phantom.frame(0), iter(range(10**9, 10**12, 40_000_000))

    def show_until(condition):
        def show():
            stamp_ns = next(stamps)
            poses.publish(PoseStamped(header=header(stamp_ns, "base"), pose=CAMERA))
            for camera, eye in zip(cameras, pair, strict=True):
                camera.publish(image_message(eye.image, stamp_ns))
            return condition()

        wait_for(show, period_s=0.2)

    show_until(lambda: results and "there is no such target" in log())
    assert not goals
    assert graph.add_target(*POINT).success
    show_until(lambda: goals and "shape (240, 320, 3)" in log())

    x, y, z = phantom.positions_m([POINT], 0)[0]
    goal = goals[-1].point
    np.testing.assert_allclose([goal.x, goal.y, goal.z], [0.1 - y, 0.2 + x, 0.3 + z], atol=0.002)
    assert goals[-1].header.frame_id == "base"
    results.stamped(stamp_of(goals[-1]))
    holds.wait(lambda hold: not hold.data)

    nodes, heard = graph.process_of("stereo_node"), len(holds)
    nodes.suspend()
    try:
        holds.wait(lambda hold: hold.data, start=heard)
        wait_for(lambda: "the stereo node has stopped" in log())
    finally:
        nodes.resume()

    assert graph.call("clear_targets", Trigger).success
    show_until(lambda: "gone for good" in log())
