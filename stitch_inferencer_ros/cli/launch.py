"""`stitch-inferencer launch`."""

import signal
from typing import Annotated

import typer

from stitch_inferencer_ros.config.loading import load_config, parse_assignments
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.nodes.bringup.arguments import ARGUMENTS
from stitch_inferencer_ros.nodes.bringup.availability import why_no_nodes
from stitch_inferencer_ros.nodes.bringup.graph import describe_graph
from stitch_inferencer_ros.nodes.bringup.launcher import Launcher


def launch(
    graph: Annotated[str, typer.Argument(help="mono, stereo or replay.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME:=VALUE]...", help="Launch arguments, or any setting.")
    ] = None,
    show_args: Annotated[bool, typer.Option("--show-args", help="List the graph's arguments and exit.")] = False,
) -> None:
    """Start the live graph, as `ros2 launch` does. For example: launch mono image:=/camera/image_raw"""
    kind = graph.removesuffix(".launch.py")
    if show_args and kind in ARGUMENTS:
        for name, argument in ARGUMENTS[kind].items():
            print(f"{name + ':=' + argument.default:32} {argument.description}")
        return
    if reason := why_no_nodes():
        raise InputError(reason)
    processes = describe_graph(kind, dict(map(_name_and_value, arguments or [])))
    for process in processes:  # one message now, rather than one from each node
        for node in process.nodes:
            load_config(settings=parse_assignments(f"{key}={text}" for key, text in node.settings.items()))

    launcher = Launcher(processes)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: launcher.end())
    with launcher:
        status = launcher.wait()
    raise typer.Exit(status)


def _name_and_value(argument: str) -> tuple[str, str]:
    name, separator, value = argument.partition(":=")
    if not separator:
        raise InputError(f"{argument}: expected NAME:=VALUE")
    return name, value
