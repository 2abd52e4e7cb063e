import os
import subprocess
import sys
from pathlib import Path

import pytest


def in_new_process(code, **variables):
    environment = os.environ | variables | {"PYTHONPATH": str(Path(__file__).parent)}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


def test_another_test_process_gets_another_ros_domain():
    domain = in_new_process("from support.isolation import reserve_ros_domain; print(reserve_ros_domain())").stdout
    assert int(domain) != int(os.environ["ROS_DOMAIN_ID"])


def test_a_runtime_warning_is_an_error_here_and_in_child_processes():
    code = "import numpy; numpy.zeros(1) / 0"
    with pytest.raises(RuntimeWarning):
        exec(code)
    assert in_new_process(code).returncode == 1
