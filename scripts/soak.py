"""Two hours of video through the live graph, with dropouts and bag loops. Memory and work must not grow.

A shared machine's speed changes by half within minutes. So the nodes' CPU time for a frame is counted in *probes*: in
the time of a fixed piece of work, which is done between the frames.
"""

import statistics
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple

import numpy as np
import psutil
import typer

from stitch_inferencer_ros.cli.options import SetOption, make_config
from stitch_inferencer_ros.evaluation.benchmark.figures import MEGABYTE
from stitch_inferencer_ros.evaluation.benchmark.workload import Clip, Eyes, Workload
from stitch_inferencer_ros.nodes.base.interface import CAMERA_POSE, CLEAR_TARGETS, DEPTH_IMAGE, OVERLAY, PANORAMA
from stitch_inferencer_ros.nodes.clients.benchmark import Stopwatch
from stitch_inferencer_ros.nodes.clients.client import Client, private_graph
from stitch_inferencer_ros.phantom import StereoPhantom, write_segmenter

MONO = Workload(size=(160, 120), frames=600, targets=3, masks_given=True, stereo=False)
STEREO = replace(MONO, size=(256, 192), stereo=True)
LOOPS = 10  # the first is the warm-up, and the second is what the last is held to
DROPOUT_EVERY, DROPOUT_FRAMES = 300, 15
CAMERA_PAUSE_S = 1.0  # between loops; long enough for the watchdogs to fire
PROBE_EVERY = 20
MAX_GROWTH = 0.10
MIN_PLACED_SHARE = 0.8


class Loop(NamedTuple):
    placed_share: float
    latency_ms: float
    measures: dict[str, float]


def soak(
    frames: Annotated[int, typer.Option(min=1000)] = 180_000, stereo: bool = False, assignments: SetOption = None
) -> None:
    workload = STEREO if stereo else MONO
    clip, loops = Clip(workload), []
    with TemporaryDirectory() as folder:
        model = write_segmenter(Path(folder, "organs.onnx"), input_size=(64, 48))
        settings = {"segmentation.model": str(model)}
        if stereo:
            calibration = StereoPhantom(workload.size).write_calibration(Path(folder, "calibration.yaml"))
            settings["stereo.calibration"] = str(calibration)
        config = make_config(None, None, assignments, None, settings)
        with private_graph(config, stereo=stereo, masks_given=True) as client:
            stopwatch = Stopwatch(client)
            for topic in (OVERLAY, PANORAMA):  # they are made only while somebody listens
                client.listen(topic.under(client.eyes[0]), lambda _: None)
            start_s = time.monotonic()
            for number in range(1, LOOPS + 1):
                loop = play_loop(client, stopwatch, workload, clip, frames // LOOPS)
                measures = ", ".join(f"{name} {value:.1f}" for name, value in loop.measures.items())
                elapsed_s = time.monotonic() - start_s
                outcome = f"{loop.placed_share:.0%} placed, median latency {loop.latency_ms:.0f} ms"
                print(f"loop {number} at {elapsed_s:.0f} s: {outcome}, {measures}", flush=True)
                loops.append(loop)
    raise typer.Exit(0 if passes(loops) else 1)


def play_loop(client: Client, stopwatch: Stopwatch, workload: Workload, clip: Clip, frames: int) -> Loop:
    """The stamps begin again, as a bag's do, which starts a new epoch."""
    previous = next(clip.play(0, 1))
    stopwatch.reset()
    stopwatch.begin(previous)
    client.call(CLEAR_TARGETS)
    for box in workload.boxes():
        client.add_target(box)
    start_s, probes_s = nodes_cpu_s(client), []
    for index, eyes in enumerate(clip.play(1, frames - 1), 1):
        stopwatch.send(blacked_out(eyes) if index % DROPOUT_EVERY >= DROPOUT_EVERY - DROPOUT_FRAMES else eyes)
        if index > 1:
            stopwatch.wait_for(previous)
        stopwatch.wait_until_stitched(eyes)  # the next one is on its way while this one is stored and tracked
        if index % PROBE_EVERY == 0:
            probes_s.append(probe_s())
        previous = eyes
    work = (nodes_cpu_s(client) - start_s) / len(stopwatch.latencies_ms) / statistics.mean(probes_s)
    client.spin(CAMERA_PAUSE_S)
    memory = {f"{node} MB": size / MEGABYTE for node, size in client.memory_bytes().items()}
    placed = len(stopwatch.latencies_ms) - stopwatch.lost_frames
    if workload.stereo:  # a pair counts only with its depth and its pose
        placed = min(placed, stopwatch.received[DEPTH_IMAGE.name], stopwatch.received[CAMERA_POSE.name])
    return Loop(placed / frames, statistics.median(stopwatch.latencies_ms), {"probes a frame": work, **memory})


def nodes_cpu_s(client: Client) -> float:
    return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in client.nodes.values())


def probe_s() -> float:
    """Many small calls, as in a node."""
    start_s, values = time.thread_time(), np.ones((40, 30, 2), np.float32)
    for _ in range(20):
        np.linalg.inv(np.eye(3) + np.sort(np.hypot(*values.T))[values[..., 0].T > 0].mean())
    return time.thread_time() - start_s


def blacked_out(eyes: Eyes) -> Eyes:
    return tuple(replace(frame, image=np.zeros_like(frame.image)) for frame in eyes)


def passes(loops: list[Loop]) -> bool:
    early, last = loops[1].measures, loops[-1].measures
    verdicts = {
        f"{name} {last[name] / early[name] - 1:+.1%}": last[name] <= (1 + MAX_GROWTH) * early[name] for name in early
    }
    worst_share = min(loop.placed_share for loop in loops)
    verdicts[f"at least {worst_share:.0%} of each loop placed"] = worst_share >= MIN_PLACED_SHARE
    for text, passed in verdicts.items():
        print("ok  " if passed else "FAIL", text)
    return all(verdicts.values())


if __name__ == "__main__":
    typer.run(soak)
