"""Keeps a recording's pictures on the disk, in a file without a name, so that no patient video stays behind."""

import tempfile
import threading
from collections.abc import Callable
from functools import partial

from stitch_inferencer_ros.io.naming import naming
from stitch_inferencer_ros.viewer.feed import Files


class Store:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()

    def keep(self, files: Files) -> Callable[[], Files]:
        """Returns what reads them again."""
        with self._lock, naming(tempfile.gettempdir()):
            start = self._file.seek(0, 2)
            self._file.writelines(files.values())
            self._file.flush()
        return partial(self._read, start, {name: len(data) for name, data in files.items()})

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _read(self, start: int, lengths: dict[str, int]) -> Files:
        with self._lock:
            self._file.seek(start)
            return {name: self._file.read(length) for name, length in lengths.items()}
