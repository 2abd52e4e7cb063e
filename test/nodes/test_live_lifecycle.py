import os
import signal
from pathlib import Path

import psutil
import pytest
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState

from stitch_inferencer_ros.msg import Homography, Target
from support.ros import NO_NETWORKS, PATIENT, Graph, MonoGraph, wait_for

NODES = ("inference_node", "stitch_node", "mask_node")


def test_a_node_looks_up_no_types():
    """Fast DDS has crashed in the threads that do."""
    with MonoGraph(NO_NETWORKS) as graph:
        graph.wait_until_active(*NODES)
        threads = Path(f"/proc/{graph.process_of('stitch_node').pid}/task")
        names = [(thread / "comm").read_text() for thread in threads.iterdir()]
    assert not [name for name in names if name.startswith("dds.tls")]


def test_a_supervisor_drives_the_nodes(frames, segmenter, tmp_path):
    model = tmp_path / "organs.onnx"
    arguments = {"autostart": "false", "one_process": "true", "model": model, "input.crop": "[20, 0, 280, 0]"}
    with MonoGraph(arguments | NO_NETWORKS | PATIENT) as graph:
        assert graph.call("stitch_node/get_state", GetState).current_state.id == State.PRIMARY_STATE_UNCONFIGURED
        assert not graph.change_state("inference_node", "configure")
        graph.status("inference_node", lambda status, _: "organs.onnx" in status.message)

        model.write_bytes(segmenter.read_bytes())
        assert all(graph.change_state(node, "configure") for node in NODES)
        assert "not active" in graph.add_target(150, 110).message
        assert all(graph.change_state(node, "activate") for node in NODES)
        graph.connect()
        inside, outside = graph.add_target(150, 110), graph.add_target(300, 110)  # before any frame
        first, targets = graph.show(frames[0])
        assert first.frame_width == 280
        listed = [(target.id, target.state == Target.LOST) for target in targets.targets]
        assert listed == [(inside.id, False), (outside.id, True)]

        assert graph.change_state("inference_node", "deactivate")
        assert graph.targets.wait(lambda targets: targets.stale).targets[0].state == Target.LOST
        assert graph.change_state("inference_node", "activate")
        assert graph.show(frames[1])[1].targets[0].state == Target.VISIBLE

        assert graph.change_state("stitch_node", "deactivate", "cleanup", "configure", "activate")
        graph.wait_until_known("stitch_node")
        again, _ = graph.show_until_through(frames[0])
        assert again.session != first.session
        assert again.status != Homography.LOST

        assert graph.change_state("mask_node", "shutdown")
        wait_for(lambda: not graph.camera.get_subscription_count())


@pytest.mark.parametrize("whose", ["the node's", "the launcher's"])
def test_ctrl_c_ends_a_process_whichever_thread_it_reaches(whose):
    """One that comes as a process wakes from a freeze goes to the first thread that runs."""
    with Graph("mono", {"mask.tools.model": "none", "one_process": "true", "respawn": "false"}) as graph:
        graph.status("inference_node", lambda _, values: values["state"] == "active")
        launcher = psutil.Process(graph.process.pid)
        process = launcher.children()[0] if whose == "the node's" else launcher
        os.kill(process.threads()[-1].id, signal.SIGINT)
        graph.wait_for_the_end()
