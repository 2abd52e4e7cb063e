"""All of `make gpu-check` that needs no card."""

import runpy
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.devices import torch

ROOT = Path(__file__).parents[1]
script = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts" / "gpu_check.py")))


def test_without_a_card_make_says_so_before_it_installs_anything(tmp_path):
    make = [shutil.which("make"), "-C", ROOT, "gpu-check", f"VENV={tmp_path / 'venv'}"]
    ended = subprocess.run(make, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert ended.returncode
    assert "needs an NVIDIA card" in ended.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_card_that_torch_cannot_use_is_no_card():
    with pytest.raises(SystemExit, match="finds none that it can use"):
        script.main()


def test_it_picks_the_tests_that_need_the_card():
    assert not any("tensorrt" in step.arguments for step in script.steps_for(onnx_cuda=True, tensorrt=False))
    cuda, tensorrt = (s for s in script.steps_for(onnx_cuda=True, tensorrt=True) if "pytest" in s.arguments)

    def picked(step, file):
        arguments = (*step.arguments, "--collect-only", "-qq", str(ROOT / "test" / file))
        return [line for line in script.run(step._replace(arguments=arguments), 120).output.split() if "::" in line]

    assert [test.partition("[")[2][:4] for test in picked(cuda, "tracking/test_trackers.py")] == ["cuda", "cuda"]
    assert {"engine" in test for test in picked(tensorrt, "runtime/test_tensorrt.py")} == {True}


def test_the_report_has_every_steps_output_and_any_failure_fails(tmp_path):
    bench = script.steps_for(onnx_cuda=False, tensorrt=False)[2]
    small = bench._replace(arguments=(*bench.arguments, "--size", "128x96", "--frames", "2", "--masks-given"))
    broken = script.Step("Broken", ("-c", "raise SystemExit('no such card')"))
    assert not script.check([broken, small], ["A note."], tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text()
    for text in ("| Broken | FAILED with status 1 |", "\nno such card\n", "| Speed of default | passed |", "frames/s"):
        assert text in report
    assert script.check([script.Step("Fine", ("-c", ""))], [], tmp_path / "report.md")


def test_the_budget_ends_a_step_that_hangs_and_those_after_it(tmp_path):
    hanging = script.Step("Hanging", ("-c", "import time; time.sleep(600)"))
    assert not script.check([hanging, hanging], [], tmp_path / "report.md", budget_s=0.2)
    assert (tmp_path / "report.md").read_text().count("FAILED: out of time") == 2
