import numpy as np
import pytest

from stitch_inferencer_ros.training.augmentation import paper_augmented
from stitch_inferencer_ros.training.examples import Example, Store
from stitch_inferencer_ros.training.synthetic_tools import synthetic_tool
from stitch_inferencer_ros.training.tool_scenes import ToolScenes

SIZE = (96, 64)


@pytest.fixture
def example():
    """A white tool on dark tissue."""
    image, mask = np.full((128, 192, 3), (70, 30, 30), np.uint8), np.zeros((128, 192), np.uint8)
    image[40:80, 50:130], mask[40:80, 50:130] = 250, 255
    return Example(image, mask)


def test_labels_move_with_the_picture(example, tmp_path):
    scenes = ToolScenes(Store([example], (192, 128), tmp_path), np.ones(1), SIZE, add_tools=False)
    for draw in (scenes, lambda rng: paper_augmented(example, rng)):
        drawn = [draw(np.random.default_rng(seed)) for seed in range(30)]
        assert np.median([np.corrcoef(image[..., 1].ravel(), labels.ravel())[0, 1] for image, labels in drawn]) > 0.9


@pytest.mark.parametrize("add_tools", [False, True])
def test_tools_are_added_only_when_asked(example, tmp_path, add_tools):
    tissue = Example(example.image[:32], example.labels[:32])
    scenes = ToolScenes(Store([tissue], SIZE, tmp_path), np.ones(1), SIZE, add_tools)
    share = np.mean([scenes(np.random.default_rng(seed)).labels.any() for seed in range(40)])
    assert share > 0.3 if add_tools else share < 0.1  # a few scenes get a trocar either way


def test_a_scene_depends_on_its_seed_alone(example, tmp_path):
    scenes = ToolScenes(Store([example], SIZE, tmp_path), np.ones(1), SIZE, add_tools=True)
    first, other, again = (scenes(np.random.default_rng(seed)).image for seed in (1, 2, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_synthetic_tool_comes_in_from_the_edge():
    for seed in range(30):
        _, opacity = synthetic_tool(SIZE, np.array([150.0, 70, 60]), np.random.default_rng(seed))
        assert opacity[[0, -1]].any() or opacity[:, [0, -1]].any()
        assert 0 < np.mean(opacity > 127) < 0.6


def test_examples_are_drawn_by_their_weights(example, tmp_path):
    tissue = Example(example.image[:32], example.labels[:32])
    scenes = ToolScenes(Store([tissue, example], SIZE, tmp_path), np.array([1.0, 3]), SIZE, add_tools=False)
    assert 0.6 < np.mean([scenes(np.random.default_rng(seed)).labels.any() for seed in range(100)]) < 0.9
