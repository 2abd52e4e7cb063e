import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from stitch_inferencer_ros.runtime.quantised import (
    is_quantised,
    quantise_weights,
    read_weights,
    with_integer_arithmetic,
)
from support.models import colour_blocks, load

RNG = np.random.default_rng(0)
WEIGHTS = {"kernel": RNG.normal(size=(2, 3, 3, 3)).astype("f4"), "matrix": RNG.normal(size=(16, 16)).astype("f4")}


@pytest.fixture
def files(tmp_path):
    """A convolution and a linear layer as torch exports them: in floating point, and quantised."""
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["image", "kernel"], ["features"], pads=[1] * 4),
            helper.make_node("Transpose", ["matrix"], ["transposed"]),
            helper.make_node("MatMul", ["features", "transposed"], ["scores"]),
        ],
        "test",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, (1, 3, 16, 16))],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, (1, 2, 16, 16))],
        [numpy_helper.from_array(array, name) for name, array in WEIGHTS.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, tmp_path / "float.onnx")
    quantise_weights(model)
    onnx.save(model, tmp_path / "quantised.onnx")
    return tmp_path / "float.onnx", tmp_path / "quantised.onnx"


def test_weights_come_back_within_half_a_step(files):
    weights = read_weights(files[1])
    assert weights.keys() == WEIGHTS.keys()
    for name, levels in (("kernel", 127), ("matrix", 63)):
        assert np.abs(weights[name] - WEIGHTS[name]).max() <= 0.501 * np.abs(WEIGHTS[name]).max() / levels


def test_only_a_quantised_file_is_taken_for_one(files):
    assert [is_quantised(file) for file in files] == [False, True]


def test_the_file_is_standard_and_symmetric_as_tensorrt_requires(files):
    model = onnx.load(files[1])
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    assert [len(node.input) for node in model.graph.node if "uantize" in node.op_type] == [2, 2]  # no zero point


def test_it_gives_the_same_scores_as_stored_and_in_integers(files):
    image = colour_blocks((16, 16))[0]
    expected = load(files[0]).scores(image)
    batch = np.float32(image.transpose(2, 0, 1)[None] / 255)
    as_stored = onnxruntime.InferenceSession(files[1]).run(None, {"image": batch})[0][0]
    for scores in (as_stored, load(files[1]).scores(image)):
        assert np.abs(scores - expected).max() < 0.03 * np.abs(expected).max()
    operators = [node.op_type for node in onnx.load_from_string(with_integer_arithmetic(files[1])).graph.node]
    assert operators == ["Conv", "DynamicQuantizeMatMul"]
