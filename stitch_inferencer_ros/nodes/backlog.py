"""Paces a node by a later one, so that no work goes into frames which that one would drop."""

import threading
from collections import deque

_PATIENCE_S = 0.25


class Backlog:
    """The frames that have been sent on and not yet finished. Thread-safe."""

    def __init__(self, patience_s: float = _PATIENCE_S) -> None:
        self._patience_s = patience_s
        self._sequences: deque[int] = deque(maxlen=2)
        self._answering = False
        self._changed = threading.Condition()

    def sent(self, sequence: int) -> None:
        with self._changed:
            self._sequences.append(sequence)

    def finished(self, sequence: int) -> None:
        """Those before it are over too."""
        with self._changed:
            while sequence in self._sequences:
                self._sequences.popleft()
            self._answering = True
            self._changed.notify_all()

    def wait(self) -> None:
        """Until at most one is left. A node that is silent for too long is not waited for again before it answers."""
        with self._changed:
            if self._answering:
                self._answering = self._changed.wait_for(lambda: len(self._sequences) < 2, self._patience_s)
