"""A trial's results on disk, one JSON line per frame. The report is built from it, and a stopped run resumes it."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from stitch_inferencer_ros.evaluation.gallery import Example
from stitch_inferencer_ros.evaluation.health import FrameStats
from stitch_inferencer_ros.io.naming import naming


class ArmResult(BaseModel):
    """One arm's part of an entry."""

    vitals: FrameStats
    tally: dict[str, list[float]] = {}
    points: list[tuple[float, float]] | None = None


class Entry(BaseModel):
    index: int  # of the item
    answers: list[ArmResult] = []  # one for each arm; none in the entry that closes the trial
    examples: list[Example] = []
    panorama: str = ""  # a JPEG in base 64, stored whenever the panorama has grown
    panorama_pixels: int = 0
    rebuilt_map: bool = False  # the run resumed here, on a map rebuilt from only the latest frames
    backends: dict[str, str] = {}

    @property
    def closes(self) -> bool:
        return not self.answers


class Journal:
    def __init__(self, file: Path) -> None:
        self._file = file

    def __iter__(self) -> Iterator[Entry]:
        return (entry for entry, _ in self._whole_lines())

    def repair(self) -> Entry | None:
        """Truncates a line that a crash left unfinished, and returns the last entry."""
        last, length = None, 0
        for entry, line_length in self._whole_lines():
            last, length = entry, length + line_length
        with naming(self._file), self._file.open("ab") as stream:
            stream.truncate(length)
        return last

    def clear(self) -> None:
        self._file.unlink(missing_ok=True)

    def extend(self, entries: Iterable[Entry]) -> None:
        with naming(self._file), self._file.open("a", encoding="utf-8") as stream:
            stream.writelines(entry.model_dump_json(exclude_defaults=True) + "\n" for entry in entries)

    def _whole_lines(self) -> Iterator[tuple[Entry, int]]:
        if not self._file.exists():
            return
        with naming(self._file), self._file.open("rb") as stream:
            for line in stream:
                try:
                    entry = Entry.model_validate_json(line)
                except ValidationError:
                    return
                if line.endswith(b"\n"):
                    yield entry, len(line)


def fingerprint(description: object, files: Iterable[Path]) -> str:
    """A hash of a JSON-serialisable description, and of each file's path, size and modification time."""
    versions = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(json.dumps([description, versions], default=str).encode()).hexdigest()[:20]
