"""The `view` command."""

import signal
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from stitch_inferencer_ros.cli.interrupts import Interrupts
from stitch_inferencer_ros.cli.options import with_options_of
from stitch_inferencer_ros.cli.progress import with_progress
from stitch_inferencer_ros.cli.run import job_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.nodes.bringup.availability import why_no_ros, why_no_viewer

if TYPE_CHECKING:
    from stitch_inferencer_ros.cli.running.job import Job
    from stitch_inferencer_ros.viewer.recording import RecordingFeed


@with_options_of(job_of, but=("recording", "out", "save", "overwrite"))
def view(
    context: typer.Context,
    path: Annotated[
        Path | None, Argument(metavar="[PATH]", readable=False, help="A run folder, or a recording that `run` reads.")
    ] = None,
    live: Annotated[bool, Option("--live", help="Show a running graph instead.")] = False,
    namespace: Annotated[str, Option(metavar="NAME", help="The live graph's namespace.")] = "/stitch",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port; 0 takes any free one.")] = 8765,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    **options: Any,
) -> None:
    """Show a recording, a finished run or the live graph in the browser. A recording takes the options of `run`."""
    if live == (path is not None):
        raise InputError("name a recording or a run folder, or give --live" + ", but not both" * live)
    if reason := why_no_viewer():
        raise InputError(reason)
    given = [one.opts[0] for one in context.command.params if options.get(one.name or "")]

    from stitch_inferencer_ros.viewer.run_folder import RunFeed, is_run
    from stitch_inferencer_ros.viewer.server import Server

    if given and (path is None or is_run(path)):
        raise InputError(f"{given[0]} is for a recording, not for {f'the finished run {path}' if path else '--live'}")
    if path is None:
        raise typer.Exit(_view_live(namespace, host, port))
    with Server(host, port) as server:
        reading = partial(with_progress, count=None, description=path.name)
        feed = RunFeed(path, reading) if is_run(path) else open_feed(job_of(path, Path(), **options))
        with closing(feed), closing(server), Interrupts() as interrupts:
            server.show(feed)
            print(server.invitation, flush=True)
            while not interrupts.received:
                time.sleep(0.1)


def open_feed(job: "Job") -> "RecordingFeed":
    from stitch_inferencer_ros.cli.running.job import Setup, set_up
    from stitch_inferencer_ros.cli.running.marks import MarkFiles
    from stitch_inferencer_ros.runtime.threads import limit_threads
    from stitch_inferencer_ros.viewer.recording import RecordingFeed
    from stitch_inferencer_ros.viewer.replay import Replay

    def pipeline_of(setup: Setup) -> Any:
        return setup.stereo or setup.eyes[0].pipeline

    limit_threads(job.config)
    marks, unmarked = MarkFiles(job.points, job.regions), partial(set_up, job, MarkFiles(None, None))
    setup = unmarked()
    source = setup.eyes[0].source
    marks.check(source.first_size)
    pairs = partial(iter, setup.pairs) if setup.stereo else lambda: ((frame, None) for frame in source)
    replay = Replay(pairs, pipeline_of(setup), lambda: pipeline_of(unmarked()))
    return RecordingFeed(source, replay, marks.targets, marks.regions)


def _view_live(namespace: str, host: str, port: int) -> int:
    if reason := why_no_ros():
        raise InputError(reason)
    from stitch_inferencer_ros.nodes.bringup.graph import absolute_name, describe_viewer
    from stitch_inferencer_ros.nodes.bringup.launcher import Launcher
    from stitch_inferencer_ros.viewer.server import Server

    Server(host, port).close()  # one plain line now, rather than the node's log
    launcher = Launcher([describe_viewer(absolute_name("--namespace", namespace), host, port)])
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: launcher.end())
    with launcher:
        return launcher.wait()
