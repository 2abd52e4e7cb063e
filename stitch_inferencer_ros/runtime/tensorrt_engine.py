"""TensorRT 10.12 or later. It reports failures by return value, so each one is checked."""

import hashlib
import logging
import os
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import onnx
import tensorrt as trt
import torch
from torch import Tensor

from stitch_inferencer_ros.core.errors import InputError

_trt_logger = trt.Logger(trt.Logger.WARNING)  # must outlive everything that TensorRT makes
_log = logging.getLogger(__name__)


class TensorRtEngine:
    """Runs on the current stream, which must not be the default one. Each call overwrites the last outputs."""

    def __init__(self, name: str, model: onnx.ModelProto) -> None:
        self._name = name
        graph = model.SerializeToString()
        file = _engine_file(graph)
        if not file.exists():
            _log.warning("%s: building a TensorRT engine for this GPU. It takes minutes, once.", name)
            _save(file, _build(name, graph))
        self._runtime = trt.Runtime(_trt_logger)
        self._engine = self._runtime.deserialize_cuda_engine(file.read_bytes())
        if self._engine is None:
            raise InputError(f"{file}: TensorRT cannot load this engine for {name}: delete it to have it rebuilt")
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise InputError(f"{name}: TensorRT cannot make an execution context; is the GPU's memory full?")
        weights = {tensor.name for tensor in model.graph.initializer}
        self._inputs = [self._bind(value.name) for value in model.graph.input if value.name not in weights]
        self._outputs = tuple(self._bind(value.name) for value in model.graph.output)

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        for fixed, given in zip(self._inputs, inputs, strict=True):
            fixed.copy_(given, non_blocking=True)
        if not self._context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise RuntimeError(f"{self._name}: TensorRT failed to run it")
        return self._outputs

    def _bind(self, tensor_name: str) -> Tensor:
        """A buffer that lives as long as the engine. Torch aligns it to 512 bytes, and TensorRT needs 256."""
        shape = tuple(self._engine.get_tensor_shape(tensor_name))
        if any(side < 0 for side in shape):
            raise InputError(f"{self._name}: TensorRT finds no fixed shape for {tensor_name}")
        dtype = np.dtype(trt.nptype(self._engine.get_tensor_dtype(tensor_name)))
        buffer = torch.empty(shape, dtype=getattr(torch, dtype.name), device="cuda")
        if not self._context.set_tensor_address(tensor_name, buffer.data_ptr()):
            raise InputError(f"{self._name}: TensorRT refuses the buffer for {tensor_name}")
        return buffer


def _build(name: str, graph: bytes) -> bytes:
    builder = trt.Builder(_trt_logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, _trt_logger)
    if not parser.parse(graph):
        causes = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise InputError(f"{name}: TensorRT cannot read it: {' '.join(causes.split())}")
    engine = builder.build_serialized_network(network, builder.create_builder_config())
    if engine is None:
        raise InputError(f"{name}: TensorRT cannot build an engine; its log says why")
    return bytes(engine)


def _engine_file(graph: bytes) -> Path:
    """An engine belongs to one graph, one type of GPU and one version of TensorRT."""
    key = hashlib.sha256(graph + f"{torch.cuda.get_device_name()} {trt.__version__}".encode())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "stitch_inferencer" / f"{key.hexdigest()[:32]}.engine"


def _save(file: Path, engine: bytes) -> None:
    """Atomically, since both eyes' nodes build the same engine at the same time."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=file.parent, delete=False) as partial:
            partial.write(engine)
        Path(partial.name).replace(file)
    except OSError as error:
        raise InputError(f"{file.parent}: cannot keep TensorRT engines here (XDG_CACHE_HOME): {error}") from None
