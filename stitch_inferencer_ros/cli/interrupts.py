"""Stopping between two frames, so that every file is left whole."""

import signal
from collections.abc import Iterable, Iterator
from typing import Self, TypeVar

Item = TypeVar("Item")


class Interrupts:
    """Inside the `with`, Ctrl-C, SIGTERM or SIGHUP only ends `until`. A further Ctrl-C interrupts whatever runs.

    The other two never do: a closing terminal and `timeout` both send theirs twice.
    """

    def __init__(self) -> None:
        self.received = 0  # the first signal's number

    def __enter__(self) -> Self:
        numbers = [signal.SIGINT, signal.SIGTERM]
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under `nohup`
            numbers.append(signal.SIGHUP)
        self._handlers = {number: signal.signal(number, self._note) for number in numbers}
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
        if self.received and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = self.received or number
