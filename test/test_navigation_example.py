"""examples/navigation_node.py: its decisions on single messages, and as a process on the live stereo graph."""

import math
import runpy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("rclpy")

import rclpy
from geometry_msgs.msg import Point, PointStamped, Pose, PoseStamped, Quaternion
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from stitch_inferencer_ros.core.share import share_folder
from stitch_inferencer_ros.msg import Target3D, Targets3D
from stitch_inferencer_ros.nodes.bringup.dds import dds_environment
from stitch_inferencer_ros.phantom import StereoPhantom
from support.ros import (
    NO_NETWORKS,
    ONE_PROCESS,
    PATIENT,
    Graph,
    header,
    image_message,
    repeat_until,
    stamp_of,
    wait_for,
)

EXAMPLE = share_folder() / "examples" / "navigation_node.py"
POINT = (150, 130)
# A quarter turn about z, so that the camera's x is the base's y.
CAMERA = Pose(position=Point(x=0.1, y=0.2, z=0.3), orientation=Quaternion(z=0.5**0.5, w=0.5**0.5))


@pytest.fixture
def start(monkeypatch):
    """Makes the node in this process, with lists for its publishers."""
    for name, value in dds_environment().items():
        monkeypatch.setenv(name, value)
    nodes = []

    def start(*words):
        rclpy.init(args=["--ros-args", *words], signal_handler_options=rclpy.SignalHandlerOptions.NO)
        nodes.append(node := runpy.run_path(str(EXAMPLE))["NavigationNode"]())
        node.goals = []
        node.goal = SimpleNamespace(publish=node.goals.append)
        node.on_pose(PoseStamped(header=header(10**9, "base"), pose=CAMERA))
        return node

    yield start
    for node in nodes:
        node.destroy_node()
    rclpy.shutdown()


def targets(session=7, stamp_ns=10**9, **fields):
    target = Target3D(**{"id": 1, "position": Point(x=0.01, y=0.02, z=0.07), "sigma_m": 0.001} | fields)
    return Targets3D(header=header(stamp_ns), session=session, targets=[target])


@pytest.mark.parametrize(
    ("words", "in_mount"),
    [
        ([], (0.01, 0.02, 0.07)),
        (["-r", "camera_pose:=/ECM/measured_cp"], (-0.01, -0.02, 0.07)),  # right and down, where x is left and y up
        (["-r", "camera_pose:=/ECM/measured_cp", "-p", "hand_eye:=[0.002,0.,0.,0.,0.,1.,0.]"], (-0.008, -0.02, 0.07)),
    ],
    ids=["optical frame", "dVRK", "calibrated dVRK"],
)
def test_the_goal_goes_through_the_hand_eye_transform(start, words, in_mount):
    node = start(*words)
    node.on_targets(targets())
    (goal,), (x, y, z) = node.goals, in_mount
    assert (goal.point.x, goal.point.y, goal.point.z) == pytest.approx((0.1 - y, 0.2 + x, 0.3 + z))


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (targets(session=8), "gone for good"),
        (targets(id=2), "gone for good"),
        (targets(state=Target3D.LOST), "lost"),
        (targets(sigma_m=math.nan), "uncertain"),
        (targets(unseen_s=6.0), "uncertain"),
        (targets(stamp_ns=2 * 10**9), "no camera pose"),
    ],
)
def test_it_holds_when_it_cannot_trust_the_target(start, message, reason):
    node = start()
    node.on_pose(PoseStamped(header=header(2 * 10**9), pose=Pose(orientation=Quaternion(w=0.0))))  # no rotation at all
    node.on_targets(targets())
    node.on_targets(message)
    assert len(node.goals) == 1
    assert reason in node.reason


@pytest.fixture
def phantom():
    return StereoPhantom((320, 240), tools=False)


@pytest.fixture
def graph(phantom, tmp_path):
    arguments = {"left": "{ns}/l", "right": "{ns}/r", "calibration": phantom.write_calibration(tmp_path / "c.yaml")}
    with Graph("stereo", arguments | ONE_PROCESS | NO_NETWORKS | PATIENT) as graph:
        yield graph


@pytest.fixture
def log(graph, tmp_path):
    """Runs the example, and gives what it has logged."""
    words = [sys.executable, EXAMPLE, "--ros-args"]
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

        repeat_until(show, condition)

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

    nodes, heard, logged = graph.process_of("stereo_node"), len(holds), log().rindex("following")
    nodes.suspend()
    try:
        holds.wait(lambda hold: hold.data, start=heard)
        wait_for(lambda: "the stereo node has stopped" in log()[logged:])
    finally:
        nodes.resume()

    assert graph.call("clear_targets", Trigger).success
    show_until(lambda: "gone for good" in log())
