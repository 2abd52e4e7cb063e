"""What a user asked `run` to do, and the sources and pipelines that do it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.io.frame_pairs import Pair
from stitch_inferencer_ros.io.naming import naming
from stitch_inferencer_ros.io.points import read_points
from stitch_inferencer_ros.io.runs.layout import MAP
from stitch_inferencer_ros.io.sources import Source, open_source
from stitch_inferencer_ros.io.stereo_sources import StereoSource, open_stereo_source
from stitch_inferencer_ros.panorama.saved_maps import check_saved_maps
from stitch_inferencer_ros.pipeline import Pipeline
from stitch_inferencer_ros.stereo.calibration import read_calibration, rectified_eyes, rig_from_camera_info
from stitch_inferencer_ros.stereo.rig import Rig
from stitch_inferencer_ros.stereo_pipeline import StereoPipeline, StereoResult
from stitch_inferencer_ros.tracking.target_manager import check_box

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    recording: Path
    out: Path
    config: Config  # in stereo, the left eye's and the pair's
    masks: Path | None
    points: Path | None
    topic: str
    right: str
    stack: str
    saves: frozenset[str]
    overwrite: bool
    right_config: Config
    map: Path | None = None


class Eye(NamedTuple):
    name: str  # of its folder and its namespace; empty for a single camera
    source: Source
    pipeline: Pipeline


class Setup(NamedTuple):
    """A single camera is treated as a left eye without right frames."""

    eyes: list[Eye]
    pairs: Iterable[Pair]
    stream: Callable[[Iterable[Pair]], Iterator[StereoResult]]
    calibrated: bool = False


def set_up(job: Job) -> Setup:
    """Opens and checks everything that the job names. Nothing is written."""
    boxes = read_points(job.points) if job.points else []
    setup = _stereo(job, boxes) if job.right or job.stack else _mono(job, boxes)
    if MAP in job.saves:
        check_saved_maps(job.config)
    if job.map:
        setup.eyes[0].pipeline.load_map(job.map)
    for box in boxes:
        setup.eyes[0].pipeline.add_target(*box)
    return setup


def _mono(job: Job, boxes: list[Box]) -> Setup:
    source = open_source(job.recording, job.config, job.topic, job.masks)
    _check_boxes(job, boxes, source)
    pipeline = Pipeline(job.config, masks_given=job.masks is not None)

    def stream(pairs: Iterable[Pair]) -> Iterator[StereoResult]:
        return (StereoResult(result, None) for result in pipeline.stream(left for left, _ in pairs if left))

    return Setup([Eye("", source, pipeline)], ((frame, None) for frame in source), stream)


def _stereo(job: Job, boxes: list[Box]) -> Setup:
    source = open_stereo_source(job.recording, job.config, job.topic, job.right, job.stack, job.masks, job.right_config)
    _check_boxes(job, boxes, source.left)
    rig = _rig(job, source)
    pipeline = StereoPipeline(job.config, rig, masks_given=job.masks is not None, right_config=job.right_config)
    eyes = [Eye("left", source.left, pipeline.left), Eye("right", source.right, pipeline.right)]
    return Setup(eyes, source, pipeline.stream, calibrated=rig is not None)


def _check_boxes(job: Job, boxes: list[Box], source: Source) -> None:
    frame_size = source.first_size  # read in any case, so that bad input is refused before a model is loaded
    for number, box in enumerate(boxes, 1):
        with naming(f"{job.points}: entry {number}"):
            check_box(box, frame_size)


def _rig(job: Job, source: StereoSource) -> Rig | None:
    """A bad calibration file is an error. A bad or missing `camera_info` only turns 3D off."""
    sizes = source.left.first_size, source.right.first_size
    rectified = rectified_eyes(job.config.stereo, source.topics)
    if job.config.stereo.calibration:
        rig = read_calibration(job.config.stereo.calibration, rectified)
        rig.check_sizes(*sizes)
        return rig
    try:
        left_info, right_info = source.camera_infos()
        if left_info is None or right_info is None:
            raise InputError(f"{job.recording}: it has no calibration, and no --calibration was given")
        rig = rig_from_camera_info(left_info, right_info, f"{job.recording}: camera_info", rectified)
        rig.check_sizes(*sizes)
    except InputError as error:
        logger.warning("%s; there will be no 3D targets", error)
        return None
    return rig
