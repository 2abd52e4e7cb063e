"""The `doctor` command."""

from typing import Annotated

import typer
from typer import Option

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.doctor.finding import Level
from stitch_inferencer_ros.doctor.report import examine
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
    for finding in examine([name for name in (topic, right) if name]):
        level, space, rest = str(finding).partition(" ")
        typer.echo(typer.style(level, _COLOURS[finding.level]) + space + rest)
        failed |= finding.level is Level.FAIL
    raise typer.Exit(int(failed))
