import cv2

from stitch_inferencer_ros import Pipeline, load_config
from stitch_inferencer_ros.config.runtime import RuntimeConfig
from stitch_inferencer_ros.runtime.onnx_model import open_session
from support.models import write_onnx


def test_onnx_runtime_gets_the_configured_threads_and_sleeps_while_it_waits(tmp_path):
    options = open_session(write_onnx(tmp_path / "model.onnx"), RuntimeConfig(threads=3)).get_session_options()
    assert options.intra_op_num_threads == 3
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"


def test_opencv_has_one_thread_unless_an_outside_tracker_may_need_more():
    counts = []
    for tracker in ("csrt", "tissue"):
        Pipeline(load_config(settings={"runtime.threads": 3, "tracking.tracker": tracker}), masks_given=True)
        counts.append(cv2.getNumThreads())
    assert counts == [3, 1]
