import numpy as np
import pytest

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.cholecseg8k.clips import CLASS_NAMES, find_clips, read_classes
from stitch_inferencer_ros.phantom import Phantom
from support.miniatures import SIZE, visible_labels, write_cholecseg8k


def test_frames_come_in_order_with_their_classes(tmp_path):
    clips = find_clips(write_cholecseg8k(tmp_path, videos=["video01"]))
    assert [clip.numbers for clip in clips] == [(98, 99, 100, 101), (114, 115, 116, 117)]
    classes = read_classes(clips[1].masks[0])
    assert (classes[0] == 255).all()
    assert np.array_equal(classes[1:], visible_labels(Phantom(SIZE).frame(24))[1:])


@pytest.mark.parametrize("name", ["frame_99_endo.png", "frame_99_endo_watershed_mask.png"])
def test_a_missing_file_is_named(tmp_path, name):
    next(write_cholecseg8k(tmp_path, videos=["video01"], starts=[8]).rglob(name)).unlink()
    with pytest.raises(InputError, match=f"{name}: the file is missing"):
        find_clips(tmp_path)


def test_a_real_mask(real_data):
    classes = read_classes(real_data / "cholecseg8k_frame" / "frame_100_endo_watershed_mask.png")
    assert (classes == 255).mean() < 0.02
    assert {"background", "liver", "fat"} <= {CLASS_NAMES[index] for index in np.unique(classes[classes < 255])}
