import pytest

from stitch_inferencer_ros.phantom import write_segmenter


@pytest.fixture(scope="session")
def colour_model(tmp_path_factory):
    return write_segmenter(tmp_path_factory.mktemp("model") / "colours.onnx")
