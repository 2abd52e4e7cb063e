"""A second thread, for work that can run beside the rest of a frame, or after it."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar
from weakref import WeakSet

Outcome = TypeVar("Outcome")


class BackgroundWorker:
    """Runs jobs in order. Without a thread, it does so at once."""

    def __init__(self, threaded: bool) -> None:
        self._pool = ThreadPoolExecutor(1, "background") if threaded else None
        self._last_job: Future[Any] | None = None
        _workers.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return BackgroundWorker, (self._pool is not None,)

    def submit(self, job: Callable[[], Outcome]) -> Future[Outcome]:
        if self._pool:
            try:
                self._last_job = future = self._pool.submit(job)
                return future
            except RuntimeError:  # no thread can be started, or the main thread has ended before the caller's
                self._finish()
                self._pool = None
        finished: Future[Outcome] = Future()
        finished.set_result(job())
        return finished

    def _finish(self) -> None:
        if self._last_job:
            self._last_job.exception()  # waits without raising


class Deferred:
    """In place of a `BackgroundWorker`: a job runs when its result is asked for, on the thread that asks."""

    def submit(self, job: Callable[[], Outcome]) -> Future[Outcome]:
        return _Due(job)


Worker: TypeAlias = BackgroundWorker | Deferred


class _Due(Future[Outcome]):
    def __init__(self, job: Callable[[], Outcome]) -> None:
        super().__init__()
        self._job = job

    def result(self, timeout: float | None = None) -> Outcome:
        if not self.done():
            self.set_result(self._job())
        return super().result()


def ahead(items: Iterable[Outcome], count: int) -> Generator[Outcome, None, None]:
    """The same items, of which another thread makes up to `count` in advance. An error comes in its item's place."""
    source, end = iter(items), object()
    pool = ThreadPoolExecutor(1, "ahead")
    coming: deque[Future[Any]] = deque()
    try:
        while True:
            coming.extend(pool.submit(next, source, end) for _ in range(count + 1 - len(coming)))
            if (item := coming.popleft().result()) is end:
                return
            yield item
    finally:
        pool.shutdown(cancel_futures=True)


_workers: WeakSet[BackgroundWorker] = WeakSet()


def _finish_jobs() -> None:
    for worker in list(_workers):
        worker._finish()


def _replace_threads() -> None:
    for worker in _workers:
        worker._pool = worker._pool and ThreadPoolExecutor(1, "background")


# A forked child inherits no threads, so it would wait for ever for a job, whether that began before the fork or after.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_finish_jobs, after_in_child=_replace_threads)
