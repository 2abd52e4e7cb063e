"""The entry point of every node's process."""

import os
import signal
import sys
from queue import SimpleQueue

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.nodes.bringup.dds import dds_environment
from stitch_inferencer_ros.nodes.bringup.exit_status import BAD_INPUT, DONE
from stitch_inferencer_ros.nodes.bringup.graph import NODES


def main(executable: str = "one_process") -> None:
    """Runs one node, or as `one_process` several: `NODE --ros-args ... -- NODE --ros-args ... --`."""
    endings: SimpleQueue[int] = SimpleQueue()
    for number in (signal.SIGINT, signal.SIGTERM):  # a terminal and a launcher both send one, so none may raise
        signal.signal(number, lambda *_: endings.put(DONE))
    os.environ.update(dds_environment())

    # Imported late: it takes a while, and reads the environment.
    from stitch_inferencer_ros.nodes.host import run_nodes

    words = sys.argv[1:] if executable == "one_process" else [executable, *sys.argv[1:]]
    try:
        status = run_nodes(_commands(words), endings)
    except InputError as error:
        print(f"{executable}: {error}", file=sys.stderr)
        status = BAD_INPUT
    # A normal exit would wait for a model that hangs, and restore the signals' default handlers first.
    sys.stdout.flush()
    os._exit(status)


def _commands(words: list[str]) -> list[list[str]]:
    if not words or words[0] not in NODES:
        raise InputError(f"expected the name of a node first: {', '.join(NODES)}")
    commands: list[list[str]] = []
    for before, word in zip(["--", *words], words, strict=False):
        if before == "--" and word in NODES:
            commands.append([])
        commands[-1].append(word)
    return commands
