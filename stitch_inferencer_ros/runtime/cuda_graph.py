"""Replaying a function's kernels as one CUDA graph. At batch size one, launching them singly takes most of the time."""

import threading
from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor

TensorFunction: TypeAlias = Callable[..., tuple[Tensor, ...]]

_capturing = threading.Lock()  # a process can record one graph at a time


class CudaGraph:
    """For inputs shaped like the examples. It runs on the current stream, and each call overwrites the last outputs."""

    def __init__(self, function: TensorFunction, *examples: Tensor) -> None:
        self._function = function  # the graph points into its weights
        self._inputs = [example.clone() for example in examples]
        self._graph = torch.cuda.CUDAGraph()
        # cuBLAS has scratch memory per stream, so graphs that run side by side must be recorded on their own.
        stream = torch.cuda.current_stream()
        with _capturing:
            function(*self._inputs)  # libraries set themselves up on first use, which cannot be recorded
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._outputs = function(*self._inputs)

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        for fixed, given in zip(self._inputs, inputs, strict=True):
            fixed.copy_(given, non_blocking=True)
        self._graph.replay()
        return self._outputs
