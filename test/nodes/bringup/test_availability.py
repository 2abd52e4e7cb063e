"""An installation that lacks something says so once, with what to do."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from stitch_inferencer_ros.core.share import share_folder
from stitch_inferencer_ros.nodes.bringup.availability import LIBRARIES, why_no_ros
from stitch_inferencer_ros.nodes.bringup.exit_status import BAD_INPUT

needs_ros = pytest.mark.skipif(bool(why_no_ros()), reason=why_no_ros())


def run_without(packages, module, *words):
    program = f"import runpy, sys; sys.modules.update(dict.fromkeys({packages})); runpy.run_module({module!r})"
    return subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)


def test_every_requirement_is_checked():
    modules = {"opencv-contrib-python-headless": "cv2", "pillow": "PIL", "pyyaml": "yaml"}
    names = re.findall(r"(?m)^[\w-]+", (share_folder() / "requirements.txt").read_text())
    assert {modules.get(name, name) for name in names} == set(LIBRARIES)


@pytest.mark.parametrize("package", ["yaml", pytest.param("pydantic", marks=needs_ros)])
def test_a_node_ends_with_the_status_that_stops_respawns(package):
    ended = run_without([package], "stitch_inferencer_ros.nodes", "stitch_node")
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == BAD_INPUT
    assert package in line
    assert "pip install -r requirements.txt" in line


@needs_ros
def test_so_does_a_node_that_imports_the_package_only_when_it_loads(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    words = ["mask_node", "--ros-args", "-r", f"__ns:=/lacking_{os.getpid()}"]
    ended = run_without(["onnxruntime"], "stitch_inferencer_ros.nodes", *words)
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == BAD_INPUT
    assert "onnxruntime" in line


@needs_ros
def test_so_does_a_node_whose_ros_cannot_start(tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "a file"))
    ended = run_without([], "stitch_inferencer_ros.nodes", "stitch_node")
    assert ended.returncode == BAD_INPUT
    assert "Traceback" not in ended.stderr
    assert "a file" in ended.stderr


@pytest.mark.parametrize("package", ["typer", "threadpoolctl"])
def test_the_launch_command_says_it_once_and_starts_nothing(package):
    ended = run_without([package], "stitch_inferencer_ros", "launch", "mono")
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == BAD_INPUT
    assert package in line
    assert "pip install -r requirements.txt" in line


def test_doctor_needs_no_library_to_name_them_all():
    ended = run_without(list(LIBRARIES), "stitch_inferencer_ros", "doctor")
    assert (ended.returncode, ended.stderr) == (1, "")
    assert f"FAIL  {', '.join(LIBRARIES)}:" in ended.stdout
    assert ended.stdout.count("pip install -r requirements.txt") == 1


@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")
def test_humble_is_refused_at_build_time(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "humble")
    ended = subprocess.run(["cmake", "-S", share_folder(), "-B", tmp_path], capture_output=True, text=True)
    assert ended.returncode
    assert "needs ROS 2 Jazzy or newer" in ended.stderr
