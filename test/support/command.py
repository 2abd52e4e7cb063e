"""Runs the command line, and reads its output files."""

import contextlib
import io
import json
import sys
from typing import NamedTuple

import cv2
import pytest

from stitch_inferencer_ros.cli.main import main

COMMAND = [sys.executable, "-m", "stitch_inferencer_ros"]


class Ended(NamedTuple):
    status: int
    out: str
    err: str


def command(*arguments):
    """Runs in this process, to save the start-up time. Warnings go to pytest's `caplog`."""
    out, err = io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        patch.setattr(sys, "argv", ["stitch-inferencer", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
    return Ended(exit_info.value.code, out.getvalue(), err.getvalue())


def run(recording, out, *options):
    ended = command("run", recording, "--out", out, *options)
    assert ended.status == 0, ended.err
    return out


def rows_of(folder, name="frames.jsonl"):
    """Parses strict JSON: a NaN fails the test."""
    return [json.loads(line, parse_constant=pytest.fail) for line in (folder / name).read_text().splitlines()]


def description_of(folder):
    return json.loads((folder / "run.json").read_text())


def assert_whole(folder, frames, outcome="complete"):
    assert [row["index"] for row in rows_of(folder)] == list(range(frames))
    description = description_of(folder)
    assert (description["outcome"], description["summary"]["frames"]) == (outcome, frames)
    assert cv2.imread(str(folder / "panorama.png")) is not None
    player = cv2.VideoCapture(str(folder / "overlay.mp4"))
    assert sum(1 for _ in iter(player.grab, False)) == frames
