import shutil

import cv2
import numpy as np
import pytest
import yaml

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.evaluation.datasets.surgt import open_surgt
from support.evaluating import evaluation_of, rows_by_key
from support.miniatures import write_surgt, write_surgt_info


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_surgt(tmp_path_factory.mktemp("SurgT") / "validation")


def write_anchors(file, **more_cases):
    anchors = {"case_1": {"1": [[0, 5]]}, "case_2": {"1": [[3]]}, **more_cases}
    file.write_text(yaml.dump({"validation": {"N_min": 1, "N_max": 8, "anchors": anchors}}))
    return file


def test_both_stackings_are_rectified_tracked_and_scored(root, tmp_path):
    report = evaluation_of(root, tmp_path).run()
    rows = rows_by_key(report)
    assert min(rows["eao"].raw, rows["eao"].stitched) > 0.8
    assert rows["robustness_2d"].stitched == 0.9  # the tracker does not believe that frame 5 is hidden
    assert rows["error_3d_mm"].stitched < 6  # the true boxes are rounded to whole pixels
    assert report.interval_basis == "2 videos"


def test_a_run_starts_at_the_first_good_frame_from_its_anchor(root, tmp_path):
    study = open_surgt(root, anchors=write_anchors(tmp_path / "config.yaml"))
    names = ["case_1/1 box 0 from frame 1", "case_1/1 box 0 from frame 6", "case_2/1 box 0 from frame 3"]
    assert [trial.name for trial in study.trials] == names
    assert [item.boxes is not None for item in study.trials[1].items()] == [False] + [True] * 5


def test_anchors_of_a_missing_video_name_it(root, tmp_path):
    with pytest.raises(InputError, match="case_3/1, which is missing"):
        open_surgt(root, anchors=write_anchors(tmp_path / "config.yaml", case_3={"1": [[0]]}))


@pytest.mark.parametrize("name", ["info.yaml", "calibration.yaml", "gt_rectified_0.yaml", "video.mp4"])
@pytest.mark.parametrize("content", [None, "a: [b"])
def test_a_missing_or_corrupt_file_is_named(root, tmp_path, name, content):
    file = shutil.copytree(root, tmp_path / "copy") / "case_2" / "1" / name
    file.unlink()
    if content:
        file.write_text(content)
    with pytest.raises(InputError, match=f"case_2/1/{name}: "):
        open_surgt(tmp_path / "copy")


def test_the_real_sample_is_rectified_onto_common_rows(real_data, tmp_path):
    folder = shutil.copytree(real_data / "surgt_sample", tmp_path / "case_1" / "1", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    write_surgt_info(folder, (1280, 1024), "horizontal")
    truth = dict.fromkeys(range(10), (True, False, ((600, 500, 50, 50), (540, 500, 50, 50))))
    (folder / "gt_rectified_0.yaml").write_text(yaml.dump(truth))
    item = next(iter(open_surgt(tmp_path).trials[0].items()))
    left, right = (cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY) for frame in item.frames)
    corners = cv2.goodFeaturesToTrack(left, 200, 0.01, 20)
    across, down = np.median(corners - cv2.calcOpticalFlowPyrLK(left, right, corners, None, maxLevel=5)[0], axis=0)[0]
    assert across > 20
    assert abs(down) < 1.5
