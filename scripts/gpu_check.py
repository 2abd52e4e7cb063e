"""Runs everything that needs an NVIDIA card, and writes one report. `make gpu-check` starts it."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import torch

from stitch_inferencer_ros.evaluation.benchmark.hardware import find_hardware
from stitch_inferencer_ros.runtime.devices import onnx_has_cuda
from stitch_inferencer_ros.runtime.weights import FOLDER_VARIABLE

REPORT = Path("gpu-check.md")
BUDGET_S = 450  # leaves half a minute of the eight for starting up
PACKAGES = ("stitch_inferencer_ros", "torch", "onnxruntime", "onnxruntime-gpu", "tensorrt")
COMMAND = ("-m", "stitch_inferencer_ros")
PYTEST = ("-m", "pytest", "-v", "-rs", "--tb=short", "-p", "no:randomly")


class Step(NamedTuple):
    name: str
    arguments: tuple[str, ...]  # of Python
    limit_s: float = BUDGET_S  # so that one step which hangs leaves time for the others


class Outcome(NamedTuple):
    step: Step
    result: str
    seconds: float
    output: str


def steps_for(*, onnx_cuda: bool, tensorrt: bool) -> list[Step]:
    """TensorRT comes last, since its engines take minutes to build."""
    default_device = "cuda" if onnx_cuda else "auto"  # the bundled tool model is an ONNX file
    steps = [
        Step("Weights", (*COMMAND, "weights"), 60),
        Step("CUDA tests", (*PYTEST, "-m", "cuda"), 180),
        Step("Speed of default", (*COMMAND, "bench", "--targets", "12", "--device", default_device), 90),
        # Its mask networks and its tracker's flow network cannot be fetched unasked.
        Step("Speed of paper", (*COMMAND, "bench", "--preset", "paper", "--masks-given", "--device", "cuda"), 90),
    ]
    return [*steps, Step("TensorRT tests", (*PYTEST, "-m", "tensorrt"))] if tensorrt else steps


def run(step: Step, left_s: float) -> Outcome:
    start_s, command = time.monotonic(), [sys.executable, "-u", *step.arguments]
    try:
        ended = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=min(step.limit_s, left_s)
        )
        result, output = f"FAILED with status {ended.returncode}" if ended.returncode else "passed", ended.stdout
    except subprocess.TimeoutExpired as late:
        result, output = "FAILED: out of time", late.stdout or b""
    return Outcome(step, result, time.monotonic() - start_s, output.decode(errors="replace").strip())


def check(steps: Sequence[Step], notes: Sequence[str], report: Path, budget_s: float = BUDGET_S) -> bool:
    """Whether every step passed. One that fails does not stop the others."""
    deadline_s, outcomes = time.monotonic() + budget_s, []
    for step in steps:
        print(f"{step.name}: ", end="", flush=True)
        outcomes.append(run(step, deadline_s - time.monotonic()))
        print(outcomes[-1].result)
    report.write_text(as_markdown(outcomes, notes), encoding="utf-8")
    print(*notes, f"The report is {report}", sep="\n")
    return all(outcome.result == "passed" for outcome in outcomes)


def as_markdown(outcomes: Sequence[Outcome], notes: Sequence[str]) -> str:
    installed = (found for name in PACKAGES for found in metadata.distributions(name=name))
    versions = ", ".join(dict.fromkeys(f"{found.name} {found.version}" for found in installed))
    facts = [find_hardware(), f"{versions}, CUDA {torch.version.cuda}", *notes]
    lines = ["# GPU check", "", *(f"- {fact}" for fact in facts), "", "| Step | Result | Seconds |", "|---|---|---|"]
    lines += [f"| {step.name} | {result} | {seconds:.0f} |" for step, result, seconds, _ in outcomes]
    for step, _, _, output in outcomes:
        lines += ["", f"## {step.name}", "", "````", f"$ python {shlex.join(step.arguments)}", output, "````"]
    return "\n".join(lines) + "\n"


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit(f"gpu-check needs an NVIDIA card, and torch {torch.__version__} finds none that it can use.")
    os.environ.setdefault(FOLDER_VARIABLE, str(Path(sys.prefix, "weights")))  # without it, the matcher's tests skip
    Path(os.environ[FOLDER_VARIABLE]).mkdir(parents=True, exist_ok=True)
    onnx_cuda, tensorrt = onnx_has_cuda(), find_spec("tensorrt") is not None
    notes = [] if onnx_cuda else ["onnxruntime-gpu is not installed, so the tool model of `default` ran on the CPU."]
    notes += [] if tensorrt else ["TensorRT is not installed, so it was not tested."]
    sys.exit(0 if check(steps_for(onnx_cuda=onnx_cuda, tensorrt=tensorrt), notes, REPORT) else 1)


if __name__ == "__main__":
    main()
