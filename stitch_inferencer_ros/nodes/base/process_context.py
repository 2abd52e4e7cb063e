"""What the nodes of one process share."""

import threading
from collections import defaultdict
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any


class ProcessContext:
    def __init__(self, endings: SimpleQueue[int], *, together: bool) -> None:
        self.together = together  # the whole graph is in this process, so its links bypass DDS
        self.receivers: dict[str, list[Callable[[Any], object]]] = defaultdict(list)  # those links, by topic
        self.loading = threading.Lock()  # libraries such as torch cannot be imported from two threads at once
        self.stopping = threading.Event()
        self._endings = endings
        self._jobs = 0
        self._jobs_changed = threading.Condition()

    def end(self, status: int) -> None:
        """Ends the process."""
        self._endings.put(status)
        self.stopping.set()

    def count_jobs(self, change: int) -> None:
        with self._jobs_changed:
            self._jobs += change
            self._jobs_changed.notify_all()

    def wait_until_idle(self) -> None:
        """For lock step. A job passes its result on before it ends, so with no job left the frame is finished."""
        with self._jobs_changed:
            self._jobs_changed.wait_for(lambda: self._jobs == 0)
