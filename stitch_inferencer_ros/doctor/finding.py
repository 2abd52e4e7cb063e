"""What a check found."""

from enum import StrEnum, auto
from typing import NamedTuple


class Level(StrEnum):
    OK = auto()
    NOTE = auto()  # something optional is absent
    WARN = auto()  # it will work, but badly
    FAIL = auto()


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str
    remedy: str = ""

    def __str__(self) -> str:
        line = f"{self.level.upper():4}  {self.subject}: {self.text}"
        return f"{line}\n      -> {self.remedy}" if self.remedy else line
