"""One file of a bag: MCAP, SQLite or ROS 1, whole or damaged."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.bags.salvage import ROS1_MAGIC, SCANS, Channel, Record, has_write_ahead_log
from stitch_inferencer_ros.io.naming import naming


class Contents(NamedTuple):
    counts: Counter[Channel]
    start_ns: int
    end_ns: int


class IndexedFile:
    def __init__(self, reader: rosbag1.Reader | rosbag2.Reader) -> None:
        self._reader = reader

    def contents(self) -> Contents:
        counts: Counter[Channel] = Counter()
        for connection in self._reader.connections:
            counts[_channel_of(connection)] += connection.msgcount
        return Contents(counts, self._reader.start_time, self._reader.end_time)

    def records(self, topic: str, start_ns: int) -> Iterator[Record]:
        if connections := [connection for connection in self._reader.connections if connection.topic == topic]:
            for connection, log_time_ns, data in self._reader.messages(connections, start_ns):
                yield Record(_channel_of(connection), log_time_ns, data)


class ScannedFile:
    def __init__(self, path: Path, magic: bytes) -> None:
        self._path = path
        self._scan = SCANS[magic]

    def contents(self) -> Contents:
        counts: Counter[Channel] = Counter()
        start_ns, end_ns = math.inf, 0
        with suppress(Exception):  # the damage is reported when the records are read
            for record in self._scan(self._path):
                counts[record.channel] += 1
                start_ns, end_ns = min(start_ns, record.log_time_ns), max(end_ns, record.log_time_ns)
        return Contents(counts, int(min(start_ns, end_ns)), end_ns)

    def records(self, topic: str, start_ns: int) -> Iterator[Record]:
        for record in self._scan(self._path):
            if record.channel.topic == topic and record.log_time_ns >= start_ns:
                yield record


@contextmanager
def open_storage(path: Path) -> Iterator[IndexedFile | ScannedFile]:
    """Reading the records of a damaged file raises whatever its reader raises."""
    with ExitStack() as stack:
        with naming(path):
            plain = _unpacked(path, Path(stack.enter_context(TemporaryDirectory()))) if path.suffix == ".zstd" else path
            magic = _magic_of(plain)
        storage: IndexedFile | ScannedFile = ScannedFile(plain, magic)
        if not has_write_ahead_log(plain):
            with suppress(Exception):  # rosbags raises many kinds of error on a missing or damaged index
                reader = rosbag1.Reader(plain) if magic == ROS1_MAGIC else rosbag2.Reader(plain)
                stack.enter_context(reader)
                storage = IndexedFile(reader)
        yield storage


def _unpacked(path: Path, folder: Path) -> Path:
    """The readers need to seek, so a compressed file is unpacked for as long as it is open."""
    plain = folder / path.stem
    with path.open("rb") as source, plain.open("wb") as target, suppress(zstandard.ZstdError):
        zstandard.ZstdDecompressor().copy_stream(source, target)
    return plain


def _magic_of(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(max(map(len, SCANS)))
    for magic in SCANS:
        if start.startswith(magic):
            return magic
    raise InputError("unreadable: it is not an MCAP, SQLite or ROS 1 bag")


def _channel_of(connection: Connection) -> Channel:
    return Channel(connection.topic, connection.msgtype, getattr(connection.ext, "serialization_format", "ros1"))
