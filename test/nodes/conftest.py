import pytest

from stitch_inferencer_ros.nodes.bringup.availability import why_no_ros
from stitch_inferencer_ros.phantom import Phantom, write_segmenter

collect_ignore_glob = ["test_live_*.py"] if why_no_ros() else []


@pytest.fixture(scope="package")
def frames():
    phantom = Phantom((320, 240))
    return [phantom.frame(index) for index in range(45)]


@pytest.fixture(scope="package")
def segmenter(tmp_path_factory):
    file = tmp_path_factory.mktemp("modèle à segmenter") / "organs.onnx"
    write_segmenter(file)
    return file
