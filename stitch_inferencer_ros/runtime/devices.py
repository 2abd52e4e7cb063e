"""Which device networks run on. A requested device or back end that is missing is an error; nothing falls back."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from stitch_inferencer_ros.config.runtime import RuntimeConfig
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.runtime.loaded_model import refusing
from stitch_inferencer_ros.runtime.threads import thread_count

if TYPE_CHECKING:
    import torch

ONNX_CUDA = "CUDAExecutionProvider"
MIN_TENSORRT = (10, 12)  # for strongly typed networks


def require(package: str, purpose: str) -> None:
    """Refuse `purpose` unless a package of the `torch` extra is installed."""
    if find_spec(package) is None:
        raise InputError(f"{purpose} needs the {package} package: install stitch_inferencer_ros with its `torch` extra")


def check_runtime(runtime: RuntimeConfig) -> None:
    """Refuse a GPU or a back end that this machine lacks, even if no network turns out to need it."""
    if runtime.backend == "tensorrt":
        torch_device(runtime, "runtime.backend=tensorrt")
    elif runtime.device == "cuda" and not (onnx_has_cuda() or _torch_has_cuda()):
        raise InputError("runtime.device=cuda: neither torch nor ONNX Runtime finds a CUDA GPU")


def torch_device(runtime: RuntimeConfig, purpose: str) -> "torch.device":
    """Import and set up torch. `purpose` names what needs it, for the error."""
    if runtime.backend == "tensorrt":
        _check_tensorrt(runtime)
    require("torch", purpose)
    import torch

    torch.set_num_threads(thread_count(runtime))
    if runtime.device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if runtime.device == "cuda":
        raise InputError(f"runtime.device=cuda: torch {torch.__version__} finds no CUDA GPU")
    return torch.device("cpu")


def onnx_has_cuda() -> bool:
    import onnxruntime

    return ONNX_CUDA in onnxruntime.get_available_providers()


def _torch_has_cuda() -> bool:
    if find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()


def _check_tensorrt(runtime: RuntimeConfig) -> None:
    if runtime.device == "cpu":
        raise InputError("runtime.backend=tensorrt needs a GPU, but runtime.device is cpu")
    needed = "{}.{} or later is needed".format(*MIN_TENSORRT)
    if find_spec("tensorrt") is None:
        raise InputError(f"runtime.backend=tensorrt: the tensorrt package is not installed ({needed})")
    with refusing("runtime.backend=tensorrt", "the tensorrt package cannot be imported"):
        version = import_module("tensorrt").__version__
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < MIN_TENSORRT:
        raise InputError(f"runtime.backend=tensorrt: version {version} is installed, and {needed}")
    if not _torch_has_cuda():
        raise InputError("runtime.backend=tensorrt: torch holds its buffers, and is missing or finds no CUDA GPU")
