import os
import subprocess
import sys

from support.models import write_onnx

FORK = """
import os, signal, sys
import numpy as np
from support.models import ImageModel, ModelConfig, RuntimeConfig

model = ImageModel(ModelConfig(model=sys.argv[1]), RuntimeConfig(threads=2))
if child := os.fork():
    sys.exit(os.waitpid(child, 0)[1] != 0)
signal.alarm(30)
model.scores(np.zeros((64, 64, 3), np.uint8))
del model
"""


def python(*arguments):
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    return subprocess.run([sys.executable, "-c", *arguments], env=environment, capture_output=True, text=True)


def test_a_forked_child_can_use_a_model_and_end(tmp_path):
    done = python("import stitch_inferencer_ros\n" + FORK, write_onnx(tmp_path / "model.onnx"))
    assert done.returncode == 0, done.stderr


def test_telemetry_is_off_before_onnx_runtime_loads():
    script = "import os, sys, stitch_inferencer_ros\n"
    script += "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert python(script).stdout == "1 False\n"
