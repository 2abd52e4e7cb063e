"""Turns a graph description into `ros2 launch` actions."""

from functools import partial
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from stitch_inferencer_ros.nodes.bringup.arguments import ARGUMENTS
from stitch_inferencer_ros.nodes.bringup.exit_status import BAD_INPUT, DONE, RESPAWN_DELAY_S
from stitch_inferencer_ros.nodes.bringup.graph import Process, describe_graph


def launch_description(kind: str) -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=argument.default, description=argument.description)
        for name, argument in ARGUMENTS[kind].items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_nodes, args=[kind])])


def _nodes(context: Any, kind: str) -> list[Node]:
    # A launch file that includes ours has arguments of its own, which are none of our business.
    given = context.launch_configurations
    arguments = {name: text for name, text in given.items() if name in ARGUMENTS[kind] or "." in name}
    return [
        Node(
            package="stitch_inferencer_ros",
            executable=process.command[0],
            arguments=process.command[1:],
            additional_env=dict(process.environment),
            output="screen",
            respawn=process.respawn,
            respawn_delay=RESPAWN_DELAY_S,
            on_exit=partial(_after_exit, process),
        )
        for process in describe_graph(kind, arguments)
    ]


def _after_exit(process: Process, event: Any, context: Any) -> list[Shutdown]:
    if context.is_shutdown or not (process.ends_graph or event.returncode == BAD_INPUT):
        return []
    if event.returncode != DONE:  # the only way to make `ros2 launch` itself fail
        raise RuntimeError(f"{process.command[0]} cannot go on; its own message above says why")
    return [Shutdown(reason="the replay is over")]
