import json
import subprocess
import time
from itertools import pairwise

import pytest

from stitch_inferencer_ros.evaluation.benchmark.workload import WARM_UP_FRAMES, Clip, Workload
from stitch_inferencer_ros.nodes.bringup.availability import why_no_ros
from support.command import COMMAND, command

SMALL = ["--size", "160x120", "--frames", "8", "--targets", "2", "--masks-given"]
SLOWING_MODEL = """
import itertools, time

def make():
    calls = itertools.count()
    return lambda batch: time.sleep(next(calls) / 1000) or batch
"""


def assert_measured(report):
    for spread in (report["end_to_end_ms"], report["warm_up"]["end_to_end_ms"]):
        assert 0 < spread["p50"] < spread["p99"]
    assert report["frames_per_s"] > 0
    assert report["lost_frames"] == 0
    assert report["backends"]["aligner"] == "opencv on cpu"
    assert report["hardware"]["cores"] >= 1
    assert all(size_mb > 20 for size_mb in report["peak_memory_mb"].values())


@pytest.mark.parametrize("eyes", [[], ["--stereo"]])
def test_offline_figures_come_as_a_table_and_as_json(tmp_path, eyes):
    ended = command("bench", *SMALL, *eyes, "--json", tmp_path / "figures.json")

    report = json.loads((tmp_path / "figures.json").read_text())
    assert_measured(report)
    assert list(report["stages_ms"]) == [
        stage
        for stage in ("mask", "depth", "stitch", "segment", "track", "locate", "3D outputs")
        if eyes or stage not in ("depth", "locate", "3D outputs")
    ]
    assert report["stages_ms"]["stitch"]["p50"] < report["end_to_end_ms"]["p50"]
    assert f"{report['end_to_end_ms']['p95']:.1f}" in ended.out
    assert 0 < report["floors_ms"]["mask"] < report["floors_ms"]["stitch"]
    assert f"{report['frame_ms']['p99']:.1f}" in ended.out


def test_the_figures_are_those_of_the_frames_after_the_warm_up(tmp_path, monkeypatch):
    """The clock is simulated: only the model takes time, and 1 ms more with each frame."""
    slept_s = []
    monkeypatch.setattr(time, "sleep", slept_s.append)
    monkeypatch.setattr(time, "perf_counter", lambda: sum(slept_s))
    (model := tmp_path / "slowing.py").write_text(SLOWING_MODEL)

    ended = command(
        "bench",
        *SMALL,
        "--model",
        f"{model}:make",
        "--set=segmentation.remember=false",
        "--json",
        tmp_path / "figures.json",
    )

    assert ended.status == 0, ended.err
    report, last_ms = json.loads((tmp_path / "figures.json").read_text()), 1000 * slept_s[-1]
    of_the_last_eight = pytest.approx({"p50": last_ms - 3.5, "p95": last_ms - 0.35, "p99": last_ms - 0.07})
    assert report["end_to_end_ms"] == of_the_last_eight
    assert report["stages_ms"]["segment"] == of_the_last_eight
    assert report["stages_ms"]["stitch"]["p99"] == 0
    assert report["warm_up"]["end_to_end_ms"]["p50"] == pytest.approx(last_ms - 8 - (WARM_UP_FRAMES - 2) / 2)
    assert report["frames_per_s"] == pytest.approx(1000 / (last_ms - 3.5))


@pytest.mark.skipif(bool(why_no_ros()), reason=why_no_ros())
def test_live_figures_have_each_hop_and_each_nodes_memory(tmp_path):
    subprocess.run([*COMMAND, "bench", *SMALL, "--live", "--rate", "20", "--json", tmp_path / "f.json"], check=True)

    report = json.loads((tmp_path / "f.json").read_text())
    nodes = ["mask_node", "stitch_node", "inference_node"]
    assert_measured(report)
    assert list(report["peak_memory_mb"]) == nodes
    assert {f"{node} {part}" for node in nodes for part in ("hop", "work")} <= set(report["stages_ms"])
    assert report["frames_per_s"] <= 20


@pytest.mark.parametrize("size", ["large", "10x10", "99999x99999"])
def test_a_bad_size_is_refused(size):
    ended = command("bench", "--size", size)
    assert ended.status == 2
    assert f"--size {size}" in ended.err


@pytest.mark.parametrize("rate_hz", [15, 30, 60])
def test_the_clip_reverses_while_its_stamps_keep_the_cameras_rate(rate_hz):
    clip = Clip(Workload((160, 120), frames=0, targets=0, masks_given=False, stereo=False), rate_hz)
    frames = [frame for (frame,) in clip.play(0, 3 * WARM_UP_FRAMES)]

    assert frames[WARM_UP_FRAMES].image is frames[WARM_UP_FRAMES - 2].image
    steps_ns = [later.stamp_ns - frame.stamp_ns for frame, later in pairwise(frames)]
    assert steps_ns == pytest.approx([1e9 / rate_hz] * len(steps_ns), abs=3)
