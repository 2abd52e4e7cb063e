"""A tiny ONNX model that tells the phantom's organs apart by their colour."""

import json
from pathlib import Path
from typing import Final

import numpy as np

from stitch_inferencer_ros.core.arrays import Size
from stitch_inferencer_ros.phantom.tissue import CLASS_NAMES, ORGAN_COLOURS

CLASS_COLOURS: Final = ((0, 0, 0), (213, 94, 0), (240, 228, 66), (204, 121, 167), (0, 158, 115), (86, 180, 233))
_INSTRUMENT_COLOUR: Final = (112, 116, 126)
_BLACK_LEVEL: Final = 0.08


def write_segmenter(file: Path, input_size: Size = (256, 192)) -> Path:
    """It takes RGB in 0-1 and scores `CLASS_NAMES`. Like a real model, it cannot see through an instrument."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    # The score projects a pixel onto each class's unit colour, so brightness does not change the winner.
    colours = np.vstack([ORGAN_COLOURS, _INSTRUMENT_COLOUR])
    directions = np.vstack([np.zeros(3), colours / np.linalg.norm(colours, axis=1, keepdims=True)])
    bias = np.zeros(len(CLASS_NAMES), np.float32)
    bias[0] = _BLACK_LEVEL
    width, height = input_size
    graph = helper.make_graph(
        [
            helper.make_node("AveragePool", ["image"], ["smooth"], kernel_shape=[5, 5], pads=[2, 2, 2, 2]),
            helper.make_node("Conv", ["smooth", "weight", "bias"], ["scores"]),
        ],
        "phantom_organs",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, height, width])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, len(CLASS_NAMES), height, width])],
        [
            numpy_helper.from_array(directions.astype(np.float32)[..., None, None], "weight"),
            numpy_helper.from_array(bias, "bias"),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"class_names": json.dumps(CLASS_NAMES), "class_colours": json.dumps(CLASS_COLOURS)})
    onnx.save(model, file)
    return file
