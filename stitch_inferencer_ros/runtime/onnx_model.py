"""ONNX files, under ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime

from stitch_inferencer_ros.config.runtime import RuntimeConfig
from stitch_inferencer_ros.core.arrays import Array
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.runtime.devices import ONNX_CUDA, onnx_has_cuda
from stitch_inferencer_ros.runtime.loaded_model import LoadedModel, fixed_input_size, parse_metadata, refusing
from stitch_inferencer_ros.runtime.threads import thread_count

INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
FATAL_ONLY = 4  # errors reach us as exceptions, and would be printed twice


def load_onnx(path: Path, runtime: RuntimeConfig) -> LoadedModel:
    session = open_session(path, runtime)
    if len(session.get_inputs()) != 1:
        raise InputError(f"{path}: it must have one input, the image, not {len(session.get_inputs())}")
    image, scores = session.get_inputs()[0], session.get_outputs()[0]
    if image.type not in INPUT_TYPES:
        raise InputError(f"{path}: its input must be floating point, not {image.type}")
    input_type = INPUT_TYPES[image.type]

    def run(batch: Array) -> Array:
        return session.run([scores.name], {image.name: batch.astype(input_type, copy=False)})[0]

    return LoadedModel(
        run,
        backend="onnxruntime on " + ("cuda" if ONNX_CUDA in session.get_providers() else "cpu"),
        metadata=parse_metadata(session.get_modelmeta().custom_metadata_map),
        fixed_size=fixed_input_size(str(path), image.shape) if image.shape else None,
    )


def open_session(path: Path, runtime: RuntimeConfig) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = thread_count(runtime)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the other nodes need those cores
    providers = ["CPUExecutionProvider"]
    if runtime.device != "cpu" and onnx_has_cuda():
        providers.insert(0, ONNX_CUDA)
    with refusing(path, "not a usable ONNX model"):
        session = onnxruntime.InferenceSession(str(path), options, providers, enable_fallback=runtime.device == "auto")
    session.disable_fallback()  # or a GPU error would move it to the CPU mid-stream
    if runtime.device == "cuda" and ONNX_CUDA not in session.get_providers():
        raise InputError(
            f"{path}: runtime.device is cuda, but ONNX Runtime cannot use a GPU: "
            "install onnxruntime-gpu in place of onnxruntime, or use device auto"
        )
    return session
