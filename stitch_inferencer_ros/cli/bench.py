"""`stitch-inferencer bench`."""

import json
import re
from dataclasses import asdict, astuple
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from rich import box
from rich.console import Console
from rich.table import Column, Table
from typer import Option

from stitch_inferencer_ros import __version__
from stitch_inferencer_ros.cli.options import (
    ConfigOption,
    DeviceOption,
    ModelOption,
    PresetOption,
    SetOption,
    make_config,
)
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.config.loading import changed
from stitch_inferencer_ros.core.arrays import Size
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import MAX_PIXELS
from stitch_inferencer_ros.io.naming import naming
from stitch_inferencer_ros.nodes.bringup.availability import why_no_ros

if TYPE_CHECKING:
    from stitch_inferencer_ros.evaluation.benchmark.figures import Figures
    from stitch_inferencer_ros.evaluation.benchmark.workload import Workload

MIN_SIDE_PX = 96


def bench(
    preset: PresetOption = None,
    config_file: ConfigOption = None,
    assignments: SetOption = None,
    device: DeviceOption = None,
    model: ModelOption = None,
    size: Annotated[str, Option(metavar="WxH", help="The size of a frame.")] = "854x480",
    frames: Annotated[int, Option(min=1, metavar="N", help="Frames to measure. The paper took 10000.")] = 300,
    targets: Annotated[int, Option(min=0, metavar="N", help="Targets to track.")] = 0,
    masks_given: Annotated[bool, Option("--masks-given", help="True tool masks in place of the networks.")] = False,
    stereo: Annotated[bool, Option("--stereo", help="Two eyes and 3D targets. A frame is then a pair.")] = False,
    live: Annotated[bool, Option("--live", help="Through the ROS graph, from camera to subscriber.")] = False,
    one_process: Annotated[bool, Option("--one-process", help="Live, with all nodes in one process.")] = False,
    rate: Annotated[float, Option(min=0.1, max=1000, metavar="HZ", help="The camera's rate, when live.")] = 30.0,
    json_file: Annotated[Path | None, Option("--json", metavar="FILE", help="Write the figures here too.")] = None,
) -> None:
    """Measure latency, frame rate and memory on the phantom."""
    from stitch_inferencer_ros.evaluation.benchmark.hardware import find_hardware
    from stitch_inferencer_ros.evaluation.benchmark.workload import Workload

    config = make_config(preset, config_file, assignments, device, {"segmentation.model": model})
    workload = Workload(_parse_size(size), frames, targets, masks_given, stereo)
    mode = "one_process" if one_process else "live" if live else "offline"
    if json_file and not json_file.parent.is_dir():
        raise InputError(f"--json {json_file}: no such folder")
    figures = _measure(config, workload, mode, rate)

    hardware = find_hardware()
    camera = "" if mode == "offline" else f", camera at {rate:g} Hz"
    print(f"{config.preset}, {mode}{camera}, {workload}\n{hardware}")
    _print_figures(figures)
    if json_file:
        report = {
            "version": __version__,
            "mode": mode,
            "camera_hz": None if mode == "offline" else rate,
            "workload": asdict(workload),
            "hardware": asdict(hardware),
            **asdict(figures),
            "config": config.model_dump(mode="json"),
        }
        with naming(json_file):
            json_file.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")


def _measure(config: Config, workload: "Workload", mode: str, rate_hz: float) -> "Figures":
    from stitch_inferencer_ros.phantom import StereoPhantom
    from stitch_inferencer_ros.runtime.threads import limit_threads

    limit_threads(config)
    with TemporaryDirectory() as folder:
        if workload.stereo:
            calibration = StereoPhantom(workload.size).write_calibration(Path(folder, "calibration.yaml"))
            config = changed(config, {"stereo.calibration": str(calibration)})
        if mode == "offline":
            from stitch_inferencer_ros.evaluation.benchmark.offline import bench_offline

            return bench_offline(config, workload)
        if reason := why_no_ros():
            raise InputError(f"--live: {reason}")
        from stitch_inferencer_ros.nodes.clients.benchmark import bench_live

        return bench_live(config, workload, rate_hz, one_process=mode == "one_process")


def _parse_size(text: str) -> Size:
    match = re.fullmatch(r"(\d+) ?x ?(\d+)", text, re.IGNORECASE)
    if not match:
        raise InputError(f"--size {text}: expected WIDTHxHEIGHT, such as 854x480")
    width, height = int(match[1]), int(match[2])
    if min(width, height) < MIN_SIDE_PX or width * height > MAX_PIXELS:
        raise InputError(f"--size {text}: expected at least {MIN_SIDE_PX} pixels a side, and at most 8K")
    return width, height


def _print_figures(figures: "Figures") -> None:
    columns = ("p50", "p95", "p99", "floor")[: 4 if figures.floors_ms else 3]
    table = Table("ms", *(Column(name, justify="right") for name in columns), box=box.SIMPLE_HEAD)
    totals = {
        "end to end": figures.end_to_end_ms,
        "a frame, with stages side by side": figures.frame_ms,
        "warm-up, end to end": figures.warm_up.end_to_end_ms,
    }
    for name, spread in (figures.stages_ms | totals).items():
        if spread:
            floor = [f"{figures.floors_ms[name]:.2f}"] if name in figures.floors_ms else []
            table.add_row(name, *(f"{value:.1f}" for value in astuple(spread)), *floor)
    Console().print(table)
    print(f"Rate: {figures.frames_per_s:.1f} frames/s; {figures.lost_frames} lost, {figures.dropped_frames} dropped")
    print(f"Start-up: {figures.warm_up.start_up_s:.1f} s to the first result")
    print("Peak memory:", "; ".join(f"{name} {size:.0f} MB" for name, size in figures.peak_memory_mb.items()))
    print("Back ends:", "; ".join(f"{part}: {backend}" for part, backend in figures.backends.items()))
