from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState, GetState

from stitch_inferencer_ros.msg import Homography, Target
from support.ros import NO_NETWORKS, PATIENT, MonoGraph, wait_for

NODES = ("inference_node", "stitch_node", "mask_node")


def change(graph, node, *labels):
    return all(
        graph.call(f"{node}/change_state", ChangeState, transition=Transition(label=label)).success for label in labels
    )


def test_a_supervisor_drives_the_nodes(frames, segmenter, tmp_path):
    model = tmp_path / "organs.onnx"
    arguments = {"autostart": "false", "one_process": "true", "model": model, "input.crop": "[20, 0, 280, 0]"}
    with MonoGraph(arguments | NO_NETWORKS | PATIENT) as graph:
        assert graph.call("stitch_node/get_state", GetState).current_state.id == State.PRIMARY_STATE_UNCONFIGURED
        assert not change(graph, "inference_node", "configure")
        graph.status("inference_node", lambda status, _: "organs.onnx" in status.message)

        model.write_bytes(segmenter.read_bytes())
        assert all(change(graph, node, "configure") for node in NODES)
        assert "not active" in graph.add_target(150, 110).message
        assert all(change(graph, node, "activate") for node in NODES)
        graph.connect()
        inside, _outside = graph.add_target(150, 110), graph.add_target(300, 110)  # before any frame
        first, targets = graph.show(frames[0])
        assert first.frame_width == 280
        assert [target.id for target in targets.targets] == [inside.id]

        assert change(graph, "inference_node", "deactivate")
        assert graph.targets.wait(lambda targets: targets.stale).targets[0].state == Target.LOST
        assert change(graph, "inference_node", "activate")
        assert graph.show(frames[1])[1].targets[0].state == Target.VISIBLE

        assert change(graph, "stitch_node", "deactivate", "cleanup", "configure", "activate")
        again, _ = graph.show_until_through(frames[0])
        assert again.session != first.session
        assert again.status != Homography.LOST

        assert change(graph, "mask_node", "shutdown")
        wait_for(lambda: not graph.camera.get_subscription_count())
        assert graph.interrupt() == 0
