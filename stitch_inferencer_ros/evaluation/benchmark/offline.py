"""Times the pipeline in this process, from a decoded frame to all of its results.

Every stage hands its results over in host memory, so no GPU work is still running when a time is taken.
"""

import sys
import time
from collections.abc import Iterable
from typing import NamedTuple

import psutil

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.results import Result
from stitch_inferencer_ros.core.views import Status
from stitch_inferencer_ros.evaluation.benchmark.figures import MEGABYTE, Figures, Spread, WarmUp
from stitch_inferencer_ros.evaluation.benchmark.workload import WARM_UP_FRAMES, Clip, Eyes, Workload
from stitch_inferencer_ros.pipeline import Pipeline
from stitch_inferencer_ros.stereo_pipeline import StereoPipeline


class Sample(NamedTuple):
    stage_ms: dict[str, float]  # of both eyes together
    end_to_end_ms: float
    lost: bool
    memory_bytes: int


def bench_offline(config: Config, workload: Workload) -> Figures:
    clip = Clip(workload)
    start_s = time.perf_counter()
    pipeline = (StereoPipeline if workload.stereo else Pipeline)(config, masks_given=workload.masks_given)
    for box in workload.boxes():
        pipeline.add_target(*box)
    _sampled(pipeline, clip.play(0, 1))
    start_up_s = time.perf_counter() - start_s
    warm_up = _sampled(pipeline, clip.play(1, WARM_UP_FRAMES - 1))
    samples = _sampled(pipeline, clip.play(WARM_UP_FRAMES, workload.frames))

    end_to_end_ms = [sample.end_to_end_ms for sample in samples]
    memory_bytes = max(sample.memory_bytes for sample in warm_up + samples) - clip.bytes
    return Figures(
        backends=(pipeline.left if isinstance(pipeline, StereoPipeline) else pipeline).backends,
        warm_up=WarmUp(start_up_s, Spread.of([sample.end_to_end_ms for sample in warm_up])),
        stages_ms={stage: Spread.of([sample.stage_ms[stage] for sample in samples]) for stage in samples[0].stage_ms},
        end_to_end_ms=Spread.of(end_to_end_ms),
        frames_per_s=1000 * len(samples) / sum(end_to_end_ms),
        lost_frames=sum(sample.lost for sample in samples),
        dropped_frames=0,
        peak_memory_mb={"process": memory_bytes / MEGABYTE} | _peak_gpu_memory_mb(),
    )


def _sampled(pipeline: Pipeline | StereoPipeline, frames: Iterable[Eyes]) -> list[Sample]:
    process, samples = psutil.Process(), []
    for eyes in frames:
        start_s = time.perf_counter()
        outcome = pipeline.process(*eyes)
        end_to_end_ms = 1000 * (time.perf_counter() - start_s)
        results = [outcome] if isinstance(outcome, Result) else [eye for eye in (outcome.left, outcome.right) if eye]
        stage_ms = {stage: sum(result.stage_ms[stage] for result in results) for stage in results[0].stage_ms}
        lost = any(result.status is Status.LOST for result in results)
        samples.append(Sample(stage_ms, end_to_end_ms, lost, process.memory_info().rss))
    return samples


def _peak_gpu_memory_mb() -> dict[str, float]:
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return {}
    return {"GPU, by torch": torch.cuda.max_memory_reserved() / MEGABYTE}
