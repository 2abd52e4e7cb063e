"""Sends each result to the files that a job asked for."""

import math
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

import numpy as np

from stitch_inferencer_ros import __version__
from stitch_inferencer_ros.cli.running.job import Eye, Job, Setup
from stitch_inferencer_ros.core.results import Result
from stitch_inferencer_ros.drawing.overlay import overlay
from stitch_inferencer_ros.io.runs.folder import RunFolder
from stitch_inferencer_ros.io.runs.layout import BAG, TARGETS_3D, clear_out_folder
from stitch_inferencer_ros.io.runs.rows import RowFile, targets_3d_row
from stitch_inferencer_ros.stereo.triangulation import lost
from stitch_inferencer_ros.stereo_pipeline import StereoResult

if TYPE_CHECKING:
    from stitch_inferencer_ros.io.bags.writer import BagWriter

NAMESPACE = "/stitch"
PANORAMA_PERIOD_S = 1.0


class EyeOutputs:
    def __init__(self, job: Job, eye: Eye, bag: "BagWriter | None") -> None:
        self.folder = RunFolder(job.out / eye.name, eye.source.frame_rate_hz, job.saves)
        self._job = job
        self._eye = eye
        self._bag = bag
        self._namespace = f"{NAMESPACE}/{eye.name}".rstrip("/")
        self._last: Result | None = None
        self._panorama_time_s = -math.inf
        self._describe("running")

    def add(self, result: Result, is_newest: bool) -> None:
        """With a tracker that answers late, the panorama is that of a newer frame than the result's."""
        pipeline = self._eye.pipeline
        legend = pipeline.class_names, pipeline.class_colours
        picture = overlay(result.frame.image, result.view, result.tool_free, result.labels, result.targets, *legend)
        self.folder.add(result, picture)
        self._last = result
        if self._bag:
            self._bag.add(self._namespace, result, picture)
            if is_newest and result.view.placement.time_s >= self._panorama_time_s + PANORAMA_PERIOD_S:
                self._record_panorama(self._bag, result)

    def finish(self, outcome: str) -> None:
        self._describe(outcome)
        if self._last is None:
            return
        panorama = self._eye.pipeline.panorama()
        self.folder.write_panorama(np.zeros_like(self._last.frame.image) if panorama is None else panorama)
        if self._bag and self._last.view.placement.time_s > self._panorama_time_s:
            self._record_panorama(self._bag, self._last)

    def _record_panorama(self, bag: "BagWriter", result: Result) -> None:
        if (panorama := self._eye.pipeline.panorama(reduced=True)) is not None:
            bag.add_panorama(self._namespace, result, panorama)
            self._panorama_time_s = result.view.placement.time_s

    def _describe(self, outcome: str) -> None:
        job, (_, source, pipeline) = self._job, self._eye
        named = {
            "recording": source.path,
            "topic": source.recording.topic,
            "stack": job.stack,
            "masks": job.masks,
            "points": job.points,
        }
        facts = {
            "package_version": __version__,
            "outcome": outcome,
            "inputs": {name: str(value) if value else None for name, value in named.items()},
            "saved": sorted(job.saves),
            "config": pipeline.config.model_dump(mode="json"),
            "backends": pipeline.backends,
        }
        self.folder.describe(facts)


class Outputs:
    """Makes the run folder. However the run ends, `files` closes everything in it."""

    def __init__(self, job: Job, setup: Setup, files: ExitStack) -> None:
        self.outcome = "failed"  # until the run says otherwise
        self._job = job
        self._setup = setup
        clear_out_folder(job.out)
        self._bag = None
        if BAG in job.saves:
            from stitch_inferencer_ros.io.bags.writer import BagWriter  # slow to load

            self._bag = files.enter_context(closing(BagWriter(job.out / BAG)))
        self._rows_3d = files.enter_context(closing(RowFile(job.out / TARGETS_3D))) if len(setup.eyes) > 1 else None
        self.eyes = [self._open_eye(eye, files) for eye in setup.eyes]

    def add(self, step: StereoResult, is_newest: bool) -> None:
        if self._bag and (leading := step.left or step.right):
            self._bag.advance(leading.frame.stamp_ns, self._setup.eyes[0].source.frame_rate_hz)
        for eye, result in zip(self.eyes, (step.left, step.right), strict=False):
            if result:
                eye.add(result, is_newest)
        if self._rows_3d and self._setup.calibrated and step.left:
            frame_id = (self._job.config.stereo.frame_id or step.left.frame.frame_id).lstrip("/")
            targets = step.targets_3d or [lost(target) for target in step.left.targets]
            self._rows_3d.write(targets_3d_row(step.left, step.right, frame_id, targets))
            if self._bag:
                self._bag.add_targets_3d(NAMESPACE, step.left, frame_id, targets)

    def _open_eye(self, eye: Eye, files: ExitStack) -> EyeOutputs:
        outputs = EyeOutputs(self._job, eye, self._bag)
        files.callback(outputs.folder.close)
        files.callback(lambda: outputs.finish(self.outcome))
        return outputs
