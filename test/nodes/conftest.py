import pytest

from stitch_inferencer_ros.nodes.bringup.availability import why_no_ros
from stitch_inferencer_ros.phantom import Phantom, write_segmenter


class SkippedWithoutRos(pytest.Module):
    def collect(self):
        pytest.skip(f"{self.path.name}: {why_no_ros()}")


def pytest_pycollect_makemodule(module_path, parent):
    """The live tests cannot even be imported without ROS."""
    if module_path.name.startswith("test_live_") and why_no_ros():
        return SkippedWithoutRos.from_parent(parent, path=module_path)
    return None


@pytest.fixture(scope="session")
def frames():
    phantom = Phantom((320, 240))
    return [phantom.frame(index) for index in range(45)]


@pytest.fixture(scope="session")
def segmenter(tmp_path_factory):
    file = tmp_path_factory.mktemp("modèle à segmenter") / "organs.onnx"
    write_segmenter(file)
    return file
