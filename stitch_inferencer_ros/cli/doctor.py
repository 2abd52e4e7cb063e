"""The `doctor` command."""

from collections.abc import Iterator
from typing import Annotated

import typer
from typer import Option

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.doctor import software, transport
from stitch_inferencer_ros.doctor.finding import Finding, Level
from stitch_inferencer_ros.nodes.bringup.availability import why_no_ros

_COLOURS = {Level.OK: "green", Level.NOTE: "blue", Level.WARN: "yellow", Level.FAIL: "red"}


def doctor(
    topic: Annotated[str | None, Option(metavar="NAME", help="Also listen to this camera; the left one.")] = None,
    right: Annotated[str | None, Option(metavar="NAME", help="The right camera, to check a stereo pair.")] = None,
) -> None:
    """Check the installation, the machine and a camera, and say what to do. Exits with 1 if a check fails."""
    if right and not topic:
        raise InputError("--right needs the left camera's --topic")
    if topic and (reason := why_no_ros()):
        raise InputError(f"--topic: {reason}")
    failed = False
    for finding in _findings([name for name in (topic, right) if name]):
        level = typer.style(f"{finding.level.upper():4}", _COLOURS[finding.level])
        typer.echo(f"{level}  {finding.subject}: {finding.text}")
        if finding.remedy:
            typer.echo(f"      -> {finding.remedy}")
        failed |= finding.level is Level.FAIL
    raise typer.Exit(int(failed))


def _findings(topics: list[str]) -> Iterator[Finding]:
    libraries = list(software.check_libraries())
    yield from libraries
    if any(finding.level is Level.FAIL for finding in libraries):
        return
    for check in (software.check_opencv, software.check_ros, software.check_gpu, software.check_weights):
        yield from check()
    yield from transport.check_shared_memory()
    yield from transport.check_profile()
    yield from transport.check_network()
    if topics:
        from stitch_inferencer_ros.doctor.camera import check_cameras

        yield from check_cameras(topics)
