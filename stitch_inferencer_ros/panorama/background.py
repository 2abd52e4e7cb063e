"""A second thread, for work that can run beside the rest of a frame, or after it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

Outcome = TypeVar("Outcome")


class BackgroundWorker:
    """They run in order. Whoever needs one done waits for it, so no result depends on the timing."""

    def __init__(self, threaded: bool) -> None:
        self._pool = ThreadPoolExecutor(1, "background") if threaded else None

    def start(self, job: Callable[[], Outcome]) -> Callable[[], Outcome]:
        """Returns a function that waits for the outcome."""
        if self._pool:
            # The pool refuses work once the main thread has ended, and a caller's thread may outlive that.
            with suppress(RuntimeError):
                return self._pool.submit(job).result
        outcome = job()
        return lambda: outcome
