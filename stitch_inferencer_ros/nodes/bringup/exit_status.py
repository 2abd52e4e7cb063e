"""The exit statuses of a node's process, by which a launcher decides whether to respawn it."""

from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Final

DONE: Final = 0
FAULT: Final = 1  # a respawn may succeed
BAD_INPUT: Final = 2  # a setting, a file or the installation is unusable, so a respawn would fail too

RESPAWN_DELAY_S: Final = 0.5

_SIGNAL_POLL_S: Final = 0.2


def next_status(endings: SimpleQueue[int]) -> int:
    """Waits for one. A signal may reach any thread, and Python runs its handler only once the main one wakes."""
    while True:
        with suppress(Empty):
            return endings.get(timeout=_SIGNAL_POLL_S)
