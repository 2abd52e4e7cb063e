"""Stopping between two frames, so that every file is left whole."""

import signal
from collections.abc import Iterable, Iterator
from typing import Self, TypeVar

Item = TypeVar("Item")


class Interrupts:
    """Inside the `with`, the first Ctrl-C or SIGTERM only ends `until`. A second one interrupts whatever runs."""

    def __init__(self) -> None:
        self.received = 0  # the signal's number

    def __enter__(self) -> Self:
        self._handlers = {number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def until(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            yield item
            if self.received:
                return

    def _note(self, number: int, _frame: object) -> None:
        if self.received:
            raise KeyboardInterrupt
        self.received = number
