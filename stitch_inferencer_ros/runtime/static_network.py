"""Running a torch module the fastest way that the settings allow."""

import torch
from torch import Tensor, nn

from stitch_inferencer_ros.config.runtime import RuntimeConfig
from stitch_inferencer_ros.runtime.cuda_graph import CudaGraph, TensorFunction

MAX_SHAPES = 8


def network_dtype(device: torch.device, runtime: RuntimeConfig) -> torch.dtype:
    return torch.float16 if device.type == "cuda" and runtime.half_precision else torch.float32


def describe_backend(device: torch.device, runtime: RuntimeConfig) -> str:
    if device.type == "cpu":
        return "torch on cpu"
    precision = "float16" if runtime.half_precision else "float32"
    if runtime.backend == "tensorrt":
        return f"tensorrt on cuda ({precision})"
    return f"torch on cuda ({precision}, CUDA graph)"


class StaticNetwork:
    """For a module whose work depends on its inputs' shapes only, and which returns a tuple of tensors.

    On a GPU, the first call with new shapes is slow: it records a CUDA graph, or gets a TensorRT engine.
    Call it inside one `DeviceStream`. Each call may overwrite the outputs of the last.
    """

    def __init__(self, name: str, module: nn.Module, runtime: RuntimeConfig) -> None:
        self._name = name
        self._module = module
        self._tensorrt = runtime.backend == "tensorrt"
        self._by_shapes: dict[tuple[torch.Size, ...], TensorFunction] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if not inputs[0].is_cuda:
            return self._module(*inputs)
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._by_shapes:
            if len(self._by_shapes) == MAX_SHAPES:
                self._by_shapes.pop(next(iter(self._by_shapes)))
            self._by_shapes[shapes] = self._prepare(inputs)
        return self._by_shapes[shapes](*inputs)

    def _prepare(self, inputs: tuple[Tensor, ...]) -> TensorFunction:
        if not self._tensorrt:
            return CudaGraph(self._module, *inputs)
        from stitch_inferencer_ros.runtime.static_onnx import export_static
        from stitch_inferencer_ros.runtime.tensorrt_engine import TensorRtEngine

        return TensorRtEngine(self._name, export_static(self._name, self._module, inputs))
