"""The networks with fixed shapes are held equal to kornia's, and their ONNX exports to them, with the real weights."""

import cv2
import numpy as np
import onnxruntime
import pytest

pytest.importorskip("torch")

import onnx

from stitch_inferencer_ros.alignment.aliked import StaticAliked, load_aliked
from stitch_inferencer_ros.alignment.lightglue_matcher import Detector
from stitch_inferencer_ros.alignment.lightglue_network import keypoint_table, load_lightglue, split_into_stages
from stitch_inferencer_ros.phantom import Phantom
from stitch_inferencer_ros.runtime.static_onnx import export_static
from support.devices import needs_cuda, torch

SIZE = (250, 150)  # needs padding both ways
ROWS = 256
BEYOND_TENSORRT = {"NonZero", "If", "Loop", "DeformConv", "Unique", "SplitToSequence", "SequenceAt"}
PRECISIONS = [("cpu", torch.float32), pytest.param("cuda", torch.float16, marks=needs_cuda)]


@pytest.fixture(scope="module")
def images():
    phantom = Phantom((500, 300), tools=False)
    return [torch.from_numpy(cv2.resize(phantom.frame(i).image, SIZE, interpolation=cv2.INTER_AREA)) for i in (0, 12)]


@pytest.fixture(scope="module")
def features(matcher_weights, images):
    """By kornia, and fewer for the second image, so that both tables are padded differently."""
    counts = (ROWS - 20, ROWS - 70)
    return [load_aliked(n)(image.permute(2, 0, 1)[None] / 255)[0] for n, image in zip(counts, images, strict=True)]


@pytest.fixture(scope="module")
def tables(features):
    tables = [keypoint_table(each.keypoints, each.descriptors, *SIZE) for each in features]
    return torch.stack([torch.nn.functional.pad(table, (0, 0, 0, ROWS - len(table))) for table in tables])


def nearest(points, others):
    return torch.cdist(points.double(), others.double()).min(dim=1)


def run_exported(module, *inputs):
    model = export_static("network", module.eval(), inputs)
    assert not {node.op_type for node in model.graph.node} & BEYOND_TENSORRT
    for value in onnx.shape_inference.infer_shapes(model).graph.value_info:
        assert all(side.HasField("dim_value") for side in value.type.tensor_type.shape.dim), value.name
    session = onnxruntime.InferenceSession(model.SerializeToString())
    feed = {given.name: tensor.numpy() for given, tensor in zip(session.get_inputs(), inputs, strict=True)}
    return [torch.from_numpy(output) for output in session.run(None, feed)]


@pytest.mark.parametrize(("device", "dtype"), PRECISIONS)
def test_aliked_finds_kornias_keypoints_and_descriptors(images, features, device, dtype):
    network = StaticAliked(load_aliked(ROWS - 20), dtype).to(device)
    points, found, descriptors = (output.cpu() for output in network(images[0].to(device)))
    distance_px, index = nearest(features[0].keypoints, points[found])
    exact = dtype == torch.float32
    same = distance_px < (0.001 if exact else 0.05)
    assert len(same) > 100
    assert same.float().mean() >= (1 if exact else 0.95)
    assert abs(found.sum() - len(same)) <= (0 if exact else 5)
    assert (features[0].descriptors * descriptors[found][index]).sum(dim=1)[same].quantile(0.02) > 0.998


@pytest.mark.parametrize(("device", "dtype"), PRECISIONS)
def test_the_stages_give_kornias_matches_despite_the_padding(features, tables, device, dtype):
    glue = load_lightglue()
    glue.conf.depth_confidence = glue.conf.width_confidence = -1
    pair = [
        {"keypoints": each.keypoints[None], "descriptors": each.descriptors[None], "image_size": torch.tensor([SIZE])}
        for each in features
    ]
    expected = glue({"image0": pair[0], "image1": pair[1]})
    carried = []
    for stage in split_into_stages(glue.to(device), dtype):
        tokens, matches, confidence, _ = stage(tables.to(device), *carried)
        carried = [tokens]
    count, sure = features[0].n, expected["matching_scores0"][0] > 0.2
    assert sure.sum() > 50
    assert (matches.cpu()[:count] == expected["matches0"][0])[sure].all()
    tolerance = 1e-3 if dtype == torch.float32 else 0.05
    np.testing.assert_allclose(confidence.cpu()[:count], expected["matching_scores0"][0], atol=tolerance)
    assert not confidence[count:].any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_exported_aliked_equals_torch(matcher_weights, images, dtype):
    expected, expected_table = Detector(StaticAliked(load_aliked(ROWS), torch.float32))(images[0])
    candidates, table = run_exported(Detector(StaticAliked(load_aliked(ROWS), dtype)), images[0])
    found = expected[:, 2] > 0
    distance, index = nearest(expected[found], candidates)
    same = distance < (0.001 if dtype == torch.float32 else 0.05)
    assert same.float().mean() >= (1 if dtype == torch.float32 else 0.95)
    error = (table[index] - expected_table[:-1][found])[same].abs().mean()
    assert error < (1e-4 if dtype == torch.float32 else 2e-3)


@pytest.mark.parametrize(("layers", "index", "dtype"), [(1, 0, torch.float32), (3, 2, torch.float16)])
def test_exported_lightglue_equals_torch(monkeypatch, tables, layers, index, dtype):
    # Layers are slow to trace, and only rounding in 16 bits adds up over them.
    monkeypatch.setattr("stitch_inferencer_ros.alignment.lightglue_network.LAYERS_PER_STAGE", layers)
    stages, carried = split_into_stages(load_lightglue(), torch.float32), []
    for stage in stages[:index]:
        carried = [stage(tables, *carried)[0]]
    _, expected_matches, expected_confidence, expected_share = stages[index](tables, *carried)
    stage = split_into_stages(load_lightglue(), dtype)[index]
    _, matches, confidence, share = run_exported(stage, tables, *(tokens.to(dtype) for tokens in carried))
    assert (expected_confidence > 0.2).sum() > 20
    assert (matches == expected_matches)[expected_confidence > 0.2].all()
    np.testing.assert_allclose(confidence, expected_confidence, atol=1e-3 if dtype == torch.float32 else 0.05)
    np.testing.assert_allclose(share, expected_share, atol=0.01)
