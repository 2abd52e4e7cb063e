"""The `run` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from stitch_inferencer_ros.cli.options import (
    ConfigOption,
    DeviceOption,
    MasksOption,
    ModelOption,
    OverwriteOption,
    PresetOption,
    SetOption,
    TopicOption,
    make_config,
)
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.runs.layout import SAVE_KINDS


def run(
    recording: Annotated[Path, Argument(metavar="INPUT", readable=False, help="A video, a folder of images or a bag.")],
    out: Annotated[Path, Option(metavar="DIR", help="The run folder to write.")],
    preset: PresetOption = None,
    config_file: ConfigOption = None,
    assignments: SetOption = None,
    device: DeviceOption = None,
    masks: MasksOption = None,
    points: Annotated[
        Path | None,
        Option(metavar="FILE", help="Targets in the first frame: a JSON list of [x, y] or [x, y, width, height]."),
    ] = None,
    map_file: Annotated[
        Path | None, Option("--map", metavar="FILE", help="Start from the map and targets that `--save map` wrote.")
    ] = None,
    model: ModelOption = None,
    no_stitch: Annotated[
        bool, Option("--no-stitch", help="Give the model and the tracker raw frames, for comparison.")
    ] = False,
    topic: TopicOption = None,
    save: Annotated[
        list[str] | None,
        Option(metavar="KIND,KIND", help=f"More to write: {', '.join(SAVE_KINDS)} (the live topics as an MCAP bag)."),
    ] = None,
    right: Annotated[
        str | None, Option(metavar="INPUT_OR_TOPIC", help="The right eye: another recording, or a topic of the bag.")
    ] = None,
    stack: Annotated[
        str | None, Option(metavar="horizontal|vertical", help="Each picture holds both eyes, the left one first.")
    ] = None,
    calibration: Annotated[
        str | None, Option(metavar="FILE", help="A SurgT or ROS stereo calibration, in place of a bag's camera_info.")
    ] = None,
    start: Annotated[float | None, Option(metavar="SECONDS", help="Skip this much of the recording.")] = None,
    end: Annotated[float | None, Option(metavar="SECONDS", help="Stop this long after the recording's start.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Stitch every frame of a recording, segment or track on the panorama, and write the results to a folder."""
    flags = {
        "segmentation.model": model,
        "stitch": False if no_stitch else None,
        "stereo.calibration": calibration,
        "input.start_s": start,
        "input.end_s": end,
    }
    eyes = ("left", "right") if right or stack else ("",)
    configs = [make_config(preset, config_file, assignments, device, flags, eye) for eye in eyes]
    config = configs[0]
    saves = _save_kinds(save or [])
    if "labels" in saves and not config.segmentation.model:
        raise InputError("--save labels needs a segmenter: add --model")
    if calibration and not (right or stack):
        raise InputError("--calibration needs a stereo recording: add --right or --stack")

    from stitch_inferencer_ros.cli.running.job import Job
    from stitch_inferencer_ros.cli.running.loop import run_job

    job = Job(
        recording,
        out,
        config,
        masks,
        points,
        topic or "",
        right or "",
        stack or "",
        saves,
        overwrite,
        configs[-1],
        map_file,
    )
    raise typer.Exit(run_job(job))


def _save_kinds(given: list[str]) -> frozenset[str]:
    kinds = frozenset(kind.strip() for kind in ",".join(given).split(",")) - {""}
    if unknown := kinds - set(SAVE_KINDS):
        raise InputError(f"--save: unknown kind {min(unknown)!r}; choose from {', '.join(SAVE_KINDS)}")
    return kinds
