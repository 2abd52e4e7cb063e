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
