"""The file of targets to track."""

import json
import math
from pathlib import Path

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.io.naming import naming

SHAPES = "[x, y] or [x, y, width, height]"
PLAIN_LIST = "a list such as [[320, 240], [100.5, 80]], with no comments, other text or trailing commas"


def read_points(path: Path) -> list[Box]:
    """A JSON list of [x, y] or [x, y, width, height]; x, y is the centre."""
    with naming(path):
        try:
            entries = json.loads(path.read_bytes(), parse_int=float)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid JSON: {error}; expected {PLAIN_LIST}") from None
        if not isinstance(entries, list):
            raise InputError(f"expected a list of {SHAPES}")
        return [_box(number, entry) for number, entry in enumerate(entries, 1)]


def _box(number: int, entry: object) -> Box:
    if not isinstance(entry, list) or len(entry) not in (2, 4):
        raise InputError(f"expected a list of {SHAPES}, but entry {number} is {json.dumps(entry)[:60]}")
    for value in entry:
        if not isinstance(value, float) or not math.isfinite(value):
            raise InputError(f"entry {number}: {json.dumps(value)[:60]} is not a finite number")
    return Box(*entry)
