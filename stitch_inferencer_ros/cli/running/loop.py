"""Takes a job from its first frame to a whole run folder, also when it is interrupted or its input breaks off."""

import itertools
import logging
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from stitch_inferencer_ros.cli.interrupts import Interrupts
from stitch_inferencer_ros.cli.progress import closable, with_progress
from stitch_inferencer_ros.cli.running.job import Job, Setup, set_up
from stitch_inferencer_ros.cli.running.marks import MarkFiles
from stitch_inferencer_ros.cli.running.outputs import Outputs
from stitch_inferencer_ros.core.allocation import is_out_of_memory
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.runs.layout import check_out_folder
from stitch_inferencer_ros.runtime.threads import limit_threads
from stitch_inferencer_ros.sensing.pairing import Pair

KILLED_BY = 128  # plus the signal's number is the exit status, as shells have it

logger = logging.getLogger(__name__)


class Feed:
    """The input's frames. An `InputError` ends them and is kept in `error`, so that a batch tracker is flushed."""

    def __init__(self, pairs: Iterable[Pair]) -> None:
        self._pairs = pairs
        self.count = 0
        self.paired = 0
        self.error: InputError | None = None

    def __iter__(self) -> Iterator[Pair]:
        try:
            for pair in self._pairs:
                self.count += 1
                self.paired += all(pair)
                yield pair
        except InputError as error:
            self.error = error


def run_job(job: Job) -> int:
    """Returns the exit status."""
    inputs = [job.recording, Path(job.right) if job.right else None, job.masks, job.points, job.regions, job.map]
    check_out_folder(job.out, job.overwrite, job.saves, filter(None, inputs))
    limit_threads(job.config)
    marks = MarkFiles(job.points, job.regions)
    setup = set_up(job, marks)
    with Interrupts() as interrupts:
        feed = Feed(interrupts.until(setup.pairs))
        try:
            outputs = _write_run(job, setup, feed, interrupts)
        except Exception as error:
            if isinstance(error, InputError) or not is_out_of_memory(error):
                raise
            raise InputError(f"{job.recording}: out of memory after {feed.count} frames were read") from None
    marks.report_unreached(outputs.eyes[0].folder.summary.frames)
    if setup.stereo and not feed.paired:
        logger.warning("no left and right stamps were within stereo.max_offset_s of each other, so there is no 3D")
    for eye in outputs.eyes:
        remark = " (interrupted)" if interrupts.received else ""
        print(f"{eye.folder.path}: {eye.folder.summary}{remark}", file=closable(sys.stdout))
    return KILLED_BY + interrupts.received if interrupts.received else 0


def _write_run(job: Job, setup: Setup, feed: Feed, interrupts: Interrupts) -> Outputs:
    steps = setup.stream(feed)
    first = list(itertools.islice(steps, 1))  # whatever refuses the first frame does so before a folder is made
    if feed.error and not first:
        raise feed.error
    with Outputs(job, setup) as outputs:
        count = setup.eyes[0].source.count
        for step in with_progress(itertools.chain(first, steps), count, job.recording.name):
            outputs.add(step)
        if feed.error:
            raise InputError(f"{feed.error}; {job.out} holds the {feed.count} frames before that")
        outputs.interrupted = bool(interrupts.received)
    return outputs
