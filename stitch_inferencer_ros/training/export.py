"""Writes a trained network as one ONNX file."""

import json
import math
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from stitch_inferencer_ros.core.arrays import Array, Size

INPUT = "image"


def export(network: torch.nn.Module, input_size: Size, metadata: Mapping[str, object], file: Path) -> None:
    width, height = input_size
    _replace_adaptive_pools(network)
    example = (torch.zeros(1, 3, height, width),)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # the tracer warns of shapes that are fixed anyway
        torch.onnx.export(
            network.cpu().eval(),
            example,
            file,
            input_names=[INPUT],
            output_names=["scores"],
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load(file)
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    onnx.save(model, file)


def quantise(file: Path, batches: Iterable[Array]) -> None:
    """Rewrites the model in 8 bits, with the value ranges that these inputs produce."""
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder) / "prepared.onnx"
        quantization.quant_pre_process(file, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            file,
            _Calibration(batches),
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool", "Resize"],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # with 7-bit weights, CPUs without VNNI do not overflow
        )


def _replace_adaptive_pools(module: torch.nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, torch.nn.AdaptiveAvgPool2d) and isinstance(child.output_size, int):
            setattr(module, name, _MatrixPool(child.output_size))
        _replace_adaptive_pools(child)


class _MatrixPool(torch.nn.Module):
    """The same averages as two matrix products: ONNX cannot pool 16 cells into 3, as UPerNet does."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        self._bins = bins

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self._averaging(int(features.shape[2])).T @ features @ self._averaging(int(features.shape[3]))

    def _averaging(self, cells: int) -> torch.Tensor:
        matrix = np.zeros((cells, self._bins), np.float32)
        for index in range(self._bins):
            start, end = index * cells // self._bins, math.ceil((index + 1) * cells / self._bins)
            matrix[start:end, index] = 1 / (end - start)
        return torch.from_numpy(matrix)


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[Array]) -> None:
        self._feeds = ({INPUT: batch} for batch in batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)
