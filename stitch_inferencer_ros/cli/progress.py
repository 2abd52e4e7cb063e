"""The progress bar."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], count: int | None, description: str) -> Iterator[Item]:
    """Shown on standard error, and only on a terminal."""
    console = Console(stderr=True)
    columns = TextColumn(description, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, refresh_per_second=2, disable=not console.is_terminal) as progress:
        task = progress.add_task(description, total=count)
        for item in items:
            yield item
            progress.advance(task)
