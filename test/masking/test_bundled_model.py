"""The floors on real data lie just under the model card's scores: they catch a regression."""

from itertools import islice

import cv2
import numpy as np
import pytest

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.frames import TOOL
from stitch_inferencer_ros.io.images import read_mask
from stitch_inferencer_ros.io.video import VideoFile
from stitch_inferencer_ros.masking.masker import Masker
from stitch_inferencer_ros.masking.networks import BUNDLED_FILE
from stitch_inferencer_ros.phantom import Phantom
from stitch_inferencer_ros.training.examples import paired_files


@pytest.fixture(scope="module")
def masker():
    return Masker(Config())


def pooled_dice(masker, examples):
    shared = total = 0
    for image, true in examples:
        found = masker(image) == TOOL
        shared += np.count_nonzero(found & (true > 0))
        total += np.count_nonzero(found) + np.count_nonzero(true)
    return 2 * shared / total


def test_it_is_small_enough_to_ship():
    assert BUNDLED_FILE.stat().st_size <= 10_000_000


def test_it_finds_the_phantoms_tools_and_leaves_its_tissue(masker):
    frames = [Phantom().frame(index) for index in (40, 70, 100)]
    assert pooled_dice(masker, [(frame.image, frame.tool_mask) for frame in frames]) > 0.93
    assert all(np.mean(masker(frame.clean) == TOOL) < 0.002 for frame in frames)


UNSHADED = pytest.param(0, marks=pytest.mark.xfail(reason="a failure that the model card lists", strict=True))


@pytest.mark.parametrize("highlight", [50, UNSHADED])
@pytest.mark.parametrize("grey", [50, 120, 200])
def test_it_finds_a_grey_rod(masker, grey, highlight):
    image, rod = Phantom().frame(0).clean.copy(), np.zeros((480, 854), np.uint8)
    cv2.line(rod, (600, 520), (400, 200), 255, 56)
    image[rod > 0] = grey
    cv2.line(image, (600, 520), (400, 200), (grey + highlight,) * 3, 20)
    assert pooled_dice(masker, [(image, rod)]) > 0.9


@pytest.mark.parametrize(("name", "least"), [("heico_val", 0.77), ("endovis15_rigid", 0.91)])
def test_dice_on_real_stills(masker, real_data, name, least):
    pairs = paired_files(real_data / "tool_masks" / name)
    assert pooled_dice(masker, (pair.read(read_mask) for pair in pairs)) >= least


def test_dice_on_real_robotic_tools(masker, real_data):
    folder = real_data / "clips" / "endovis15_robotic"
    pairs = islice(zip(VideoFile(folder / "video.avi"), VideoFile(folder / "masks.avi"), strict=True), 0, None, 8)
    assert pooled_dice(masker, ((frame.image, mask.image[..., 0] > 30) for frame, mask in pairs)) >= 0.91
