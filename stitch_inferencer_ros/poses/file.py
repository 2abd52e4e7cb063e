"""A text file with one pose a line. Without a header it is TUM's: `stamp x y z qx qy qz qw`, in seconds and metres."""

import csv
import json
import logging
import math
import re
import sys
from array import array
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.rigid import check_pose
from stitch_inferencer_ros.io.formats import check_format
from stitch_inferencer_ros.io.naming import naming
from stitch_inferencer_ros.poses.columns import PLAIN, TUM, Columns, columns_of, is_header, is_unit
from stitch_inferencer_ros.poses.transforms import Transform

_FORM = f"expected eight numbers: {' '.join(TUM)}"
_MAX_LINE = 16384  # rostopic's header for Odometry has 90 names
_DATES_S = 10**9, 2**32  # from 2001 to the end of ROS's time
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)
_NO_VALUE = ("", "na", "n/a", "#n/a", "null", "none")
_OTHER_UNIT = re.compile(r"\b(units?|in)\W+([cm]m|(centi|milli)met(re|er)s?)\b", re.IGNORECASE)
_W_FIRST = re.compile(r"\bq?w\W*q?x\W*q?y\W*q?z\b|scalar.first", re.IGNORECASE)

logger = logging.getLogger(__name__)


class PoseFile:
    """Checked as a whole when it is opened. Each iteration gives its poses in the order of their stamps."""

    def __init__(self, path: Path) -> None:
        stamps_ns, poses, dropped = array("q"), array("d"), 0
        self._names: list[tuple[str, str]] = []
        check_format(path, "save its poses as CSV")
        with naming(path):
            columns, rows = _table(_lines(path))
            scales = columns.scales
            for number, cells in rows:
                with naming(f"line {number}"):
                    if len(cells) < columns.width or any(cells[columns.width :]):
                        raise InputError(_miscounted(columns, len(cells)))
                    pose = [_number(cells[at]) * scale for (at, _), scale in zip(columns.pose, scales, strict=True)]
                    if not all(map(math.isfinite, pose)) or not any(pose[3:]):  # how trackers write a lost marker
                        dropped += 1
                        continue
                    check_pose(pose)
                    stamps_ns.append(_stamp_ns(cells, columns))
                poses.extend(pose)
                parent, child = ("" if at is None else cells[at].lstrip("/") for at in (columns.parent, columns.child))
                self._names.append((sys.intern(parent), sys.intern(child)))
            if not stamps_ns:
                raise InputError("every pose in it is NaN or empty" if dropped else f"it has no poses; {_FORM}")
            self._stamps_ns, self._poses = np.asarray(stamps_ns), np.asarray(poses).reshape(-1, 7)
            self._check_stamps(columns)
        if dropped:
            logger.warning("%s: rows that are dropped, as their pose is NaN or empty: %d", path, dropped)

    def __iter__(self) -> Iterator[Transform]:
        for index in np.argsort(self._stamps_ns, kind="stable"):
            parent, child = self._names[index]
            yield Transform(int(self._stamps_ns[index]), parent, child, self._poses[index].tolist())

    def _check_stamps(self, columns: Columns) -> None:
        stamps_ns = np.unique(self._stamps_ns)
        whole = len(stamps_ns) > 2 and not (stamps_ns % 10**9).any()
        if whole and not columns.stamp.unit and stamps_ns[-1] < _DATES_S[0] * 10**9:
            raise InputError(
                "its stamps are whole numbers, as if they count frames; divide them by the frame rate, "
                "or name their unit in a header such as: stamp[ms] x y z qx qy qz qw"
            )
        clashes = (np.diff(self._stamps_ns) == 0) & np.diff(self._poses, axis=0).any(axis=1)
        if columns.child is None and clashes.sum() >= len(stamps_ns):
            raise InputError("different poses share their stamps: these were rounded, or it holds several bodies")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open("rb") as file:
        start = file.read(4)
    with path.open(encoding=json.detect_encoding(start), errors="replace") as file:
        for number, line in enumerate(iter(partial(file.readline, _MAX_LINE), ""), 1):
            if len(line) == _MAX_LINE:
                raise InputError(f"line {number}: it is too long; {_FORM}")
            if line.strip(',;" \t\n\x1a'):
                yield number, line.strip(" \n")


def _table(lines: Iterator[tuple[int, str]]) -> tuple[Columns, Iterator[tuple[int, list[str]]]]:
    """The columns, from what stands above the first row of numbers; and the rows, each with its line's number."""
    above = []
    for number, line in lines:
        first = _cells(line)
        if 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in first) > sum(map(bool, first)):
            break
        above.append((number, line))
    else:
        return PLAIN, iter(())
    rows = ((at, cells) for at, text in lines if (cells := _cells(text)))
    return _columns(above, len(first)), chain([(number, first)], rows)


def _columns(above: list[tuple[int, str]], count: int) -> Columns:
    columns, units = PLAIN, list[str]()
    for number, line in reversed(above):
        commented = line.startswith("#")
        # A unit stays with its name, whatever parts the names.
        names = _cells(re.sub(r" +(?=[\[(])", "", re.sub(r"^#+(\s*[\w ]+:)?", "", line)).strip(" "))
        bare = [name.strip("[()]-") for name in names]
        if len(names) == count and sum(map(is_unit, bare)) >= 3:  # a row of units, under that of the names
            units = bare
            continue
        names = [f"{name}[{unit}]" if is_unit(unit) else name for name, unit in zip_longest(names, units, fillvalue="")]
        with naming(f"line {number}"):
            if is_header(names, count, commented):
                columns = columns_of(names, count, commented)
                break
    for number, line in above:
        if not columns.pose[0].unit and (said := _OTHER_UNIT.search(line)):
            raise InputError(f"line {number} says {said[0]!r}; give the columns that unit, as in x[mm] y[mm] z[mm]")
        if columns is PLAIN and (said := _W_FIRST.search(line)):
            raise InputError(f"line {number} says {said[0]!r}; name every column, as in stamp x y z qw qx qy qz")
    return columns


def _cells(line: str) -> list[str]:
    line = re.split(r"#(?!N/A)", line, maxsplit=1)[0]
    words = line.split()
    if len(words) >= len(TUM) and all(map(_NUMBER.fullmatch, words)):  # then a comma is a decimal one
        return words if "\t\t" not in line or len(words) == len(TUM) else line.split("\t")
    for separator in ";\t,|":
        if line.count(separator) >= len(TUM) - 2:
            return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    return re.findall(r'[^\s,;"]+', line)


def _miscounted(columns: Columns, count: int) -> str:
    if columns is not PLAIN:
        return f"it has {count} values, and the header names {columns.width}"
    if count in (4, 12, 13, 16, 17):
        return f"{_FORM} (got {count}); convert matrices to that, or name the columns in a header"
    hint = "Euler angles are not read, and a stamp is needed" if count < len(TUM) else "name the columns in a header"
    return f"{_FORM} (got {count}); {hint}"


def _number(cell: str) -> float:
    try:
        return math.nan if cell.lower() in _NO_VALUE else float(cell.replace(",", "."))
    except ValueError:
        raise InputError(f"{cell!r:.60} is not a number") from None


def _stamp_ns(cells: list[str], columns: Columns) -> int:
    cell, power = cells[columns.stamp.position], columns.stamp_power
    if ":" in cell:
        raise InputError(f"its stamp {cell!r:.40} is a time of day; give seconds on the frames' clock")
    value = abs(_number(cell))
    if power is None:  # a date shows its unit by its size
        power = next((one for one in (-3, -6, -9) if _DATES_S[0] <= value * 10.0**one < _DATES_S[1]), 0)
    if not value * 10.0**power < _DATES_S[1]:
        raise InputError(f"its stamp {cell!r:.40} is not a time in seconds; name its unit in a header, as in stamp[ns]")
    # A float holds today's dates only to 0.2 microseconds.
    stamp_ns = round(Decimal(cell.replace(",", ".")).scaleb(9 + power))
    if columns.nanoseconds is None:
        return stamp_ns
    if not 0 <= (nanoseconds := _number(cells[columns.nanoseconds])) < 10**9:
        raise InputError(f"its stamp has {nanoseconds:g} nanoseconds")
    return stamp_ns + round(nanoseconds)
