import cv2

from stitch_inferencer_ros import Pipeline, load_config
from stitch_inferencer_ros.config.runtime import RuntimeConfig
from stitch_inferencer_ros.runtime.onnx_model import open_session
from stitch_inferencer_ros.runtime.threads import limit_threads
from support.models import write_onnx


def test_opencv_gets_the_configured_threads():
    before = cv2.getNumThreads()
    limit_threads(RuntimeConfig(threads=3))
    during = cv2.getNumThreads()
    cv2.setNumThreads(before)
    assert during == 3


def test_onnx_runtime_gets_them_too_and_sleeps_while_it_waits(tmp_path):
    options = open_session(write_onnx(tmp_path / "model.onnx"), RuntimeConfig(threads=3)).get_session_options()
    assert options.intra_op_num_threads == 3
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"


def test_a_pipeline_leaves_opencv_one_thread_unless_it_is_given_more():
    counts = []
    for settings in ({"runtime.threads": 3}, {}):
        Pipeline(load_config(settings=settings), masks_given=True)
        counts.append(cv2.getNumThreads())
    assert counts == [3, 1]
