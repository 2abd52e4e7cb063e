import json
import shutil

import pytest

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.evaluation import runner
from stitch_inferencer_ros.evaluation.evaluation import _files_named_in
from stitch_inferencer_ros.phantom import Phantom
from support.evaluating import config_for, evaluation_of, rows_by_key, stopping_after
from support.miniatures import SIZE, write_cholecseg8k, write_stir
from support.recordings import write_folder


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_cholecseg8k(tmp_path_factory.mktemp("CholecSeg8k"), starts=[8])


def noting(names):
    def watch(trial, items):
        names.append(trial.name)
        return items

    return watch


def scores_in(out):
    return json.loads((out / "report.json").read_text())["scores"]


def test_a_stopped_evaluation_goes_on_to_the_same_scores(root, colour_model, tmp_path):
    config, ran = config_for(colour_model), []
    evaluation_of(root, tmp_path / "whole", config).run()
    with pytest.raises(KeyboardInterrupt):
        evaluation_of(root, tmp_path / "stopped", config).run(stopping_after(7))
    unfinished = max((tmp_path / "stopped" / "progress").iterdir(), key=lambda file: file.stat().st_mtime_ns)
    saved = unfinished.read_bytes()
    unfinished.write_bytes(saved[:-20])  # as a power cut leaves it
    evaluation_of(root, tmp_path / "stopped", config).run(noting(ran))
    assert ran == ["video17"]
    assert unfinished.read_bytes().splitlines()[:2] == saved.splitlines()[:2]
    assert scores_in(tmp_path / "stopped") == scores_in(tmp_path / "whole")


def test_a_long_recording_is_taken_up_near_where_it_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "LEAD_IN_FRAMES", 2)
    frames = write_folder(tmp_path / "frames", [frame.image for frame in Phantom(SIZE).frames(8)])
    with pytest.raises(KeyboardInterrupt):
        evaluation_of(frames, tmp_path / "out").run(stopping_after(5))
    report = evaluation_of(frames, tmp_path / "out").run()
    assert (report.health["frame"].frames, report.health["frame"].restarts) == (8, 0)
    assert any("resumed at frame 5" in note for note in report.notes)


def test_progress_is_dropped_where_a_file_has_changed(root, colour_model, tmp_path):
    copy, config, ran = shutil.copytree(root, tmp_path / "data"), config_for(colour_model), []
    with pytest.raises(KeyboardInterrupt):
        evaluation_of(copy, tmp_path / "out", config).run(stopping_after(5))
    next(copy.glob("video01/*/*watershed_mask.png")).touch()
    evaluation_of(copy, tmp_path / "out", config).run(noting(ran))
    assert ran == ["video01", "video17"]


def test_the_weights_in_a_models_folder_count_as_its_files(tmp_path):
    (tmp_path / "model.safetensors").touch()
    assert _files_named_in([str(tmp_path), "", 3]) == [tmp_path / "model.safetensors"]


def test_another_evaluations_report_is_replaced_only_when_asked(root, colour_model, tmp_path):
    evaluation_of(root, tmp_path, config_for(colour_model)).run()
    (tmp_path / "mine.txt").write_text("kept")
    before = scores_in(tmp_path)
    other = evaluation_of(root, tmp_path, config_for(colour_model, **{"roi.kind": "entire"}))
    with pytest.raises(InputError, match="--overwrite"):
        other.run()
    assert scores_in(tmp_path) == before
    other.run(overwrite=True)
    assert scores_in(tmp_path) != before
    assert (tmp_path / "mine.txt").exists()


def test_the_ablation_scores_every_kind_of_roi_against_raw(root, colour_model, tmp_path):
    report = evaluation_of(root, tmp_path, config_for(colour_model), roi_ablation=True).run()
    dice = {row.arm: row for row in report.comparisons if row.score.key == "dice"}
    assert list(dice) == ["frame", "internal", "external", "entire"]
    assert len({row.raw for row in dice.values()}) == 1
    assert dice["entire"].stitched < dice["frame"].stitched  # the model sees a third of the resolution
    assert "Which ROI is best?" in (tmp_path / "report.html").read_text()


def test_a_tracker_that_answers_in_batches_is_scored_on_the_right_frames(tmp_path):
    """This one holds still, so it is right only in the stitched arm, whose view holds still on the tissue."""
    config = config_for(**{"tracking.tracker": "support.late_tracker:LateTracker"})
    error = rows_by_key(evaluation_of(write_stir(tmp_path / "STIR", clips=1), tmp_path / "out", config).run())
    assert error["point_error_px"].stitched < 1 < 10 < error["point_error_px"].raw
