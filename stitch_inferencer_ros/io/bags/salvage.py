"""Reads a storage file from front to back, without its index.

A recorder writes the index last, so a crash leaves none, and rosbags then refuses the whole file. Each scan yields
the messages that are whole and raises where the file breaks off.
"""

import bz2
import io
import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import zstandard
from rosbags.rosbag1.reader import Header, RecordType
from rosbags.typesys.msg import normalize_msgtype

MCAP_MAGIC = b"\x89MCAP0\r\n"
ROS1_MAGIC = b"#ROSBAG V2.0\n"
SQLITE_MAGIC = b"SQLite format 3\0"
MCAP_FOOTER, MCAP_SCHEMA, MCAP_CHANNEL, MCAP_MESSAGE, MCAP_CHUNK = 2, 3, 4, 5, 6


class Channel(NamedTuple):
    topic: str
    msgtype: str
    serialization: str  # "cdr" or "ros1"


class Record(NamedTuple):
    channel: Channel
    log_time_ns: int
    data: bytes


# Streaming decompressors, which return the readable part of a truncated stream.
DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj(),
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}


def decompressed(data: bytes, compression: str) -> bytes:
    return data if compression in ("", "none") else DECOMPRESSORS[compression]().decompress(data)


def scan_sqlite(path: Path) -> Iterator[Record]:
    # `immutable` needs no write access to the folder, but would ignore what a crash left in the write-ahead log.
    mode = "mode=ro" if has_write_ahead_log(path) else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # or a file shorter than its header says is refused whole
        topics = database.execute("SELECT id, name, type, serialization_format FROM topics")
        channels = {topic_id: Channel(*fields) for topic_id, *fields in topics}
        for topic_id, log_time_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages"):
            yield Record(channels[topic_id], log_time_ns, data)


def has_write_ahead_log(path: Path) -> bool:
    log = path.with_name(f"{path.name}-wal")
    return log.is_file() and log.stat().st_size > 0


def scan_mcap(path: Path) -> Iterator[Record]:
    msgtypes: dict[int, str] = {0: ""}
    channels: dict[int, Channel] = {}
    with path.open("rb") as file:
        file.seek(len(MCAP_MAGIC))
        for opcode, body in _mcap_records(file):
            if opcode == MCAP_FOOTER:
                return
            if opcode == MCAP_SCHEMA:
                (schema_id,) = _unpack("<H", body)
                msgtypes[schema_id] = normalize_msgtype(_sized(body).decode())
            elif opcode == MCAP_CHANNEL:
                channel_id, schema_id = _unpack("<HH", body)
                channels[channel_id] = Channel(_sized(body).decode(), msgtypes[schema_id], _sized(body).decode())
            elif opcode == MCAP_MESSAGE:
                channel_id, _, log_time_ns, _ = _unpack("<HIQQ", body)
                yield Record(channels[channel_id], log_time_ns, body.read())
    raise EOFError


def _mcap_records(stream: BinaryIO) -> Iterator[tuple[int, BinaryIO]]:
    """With each chunk replaced by the records in it."""
    while opcode := stream.read(1):
        (length,) = _unpack("<Q", stream)
        if opcode[0] == MCAP_CHUNK:
            chunk = io.BytesIO(stream.read(length))
            chunk.seek(struct.calcsize("<QQQI"))
            compression = _sized(chunk).decode()
            content = chunk.read(*_unpack("<Q", chunk))
            yield from _mcap_records(io.BytesIO(decompressed(content, compression)))
        else:
            yield opcode[0], io.BytesIO(_exactly(length, stream))


def scan_ros1(path: Path) -> Iterator[Record]:
    channels: dict[int, Channel] = {}
    with path.open("rb") as file:
        file.seek(len(ROS1_MAGIC))
        for header, data in _ros1_records(file):
            if header.get_uint8("op") == RecordType.CONNECTION:
                fields = Header.read(io.BytesIO(struct.pack("<I", len(data)) + data))
                msgtype = normalize_msgtype(fields.get_string("type"))
                channels[header.get_uint32("conn")] = Channel(header.get_string("topic"), msgtype, "ros1")
            elif header.get_uint8("op") == RecordType.MSGDATA:
                yield Record(channels[header.get_uint32("conn")], header.get_time("time"), data)
    raise EOFError  # a ROS 1 bag is only scanned if its index is missing


def _ros1_records(stream: BinaryIO) -> Iterator[tuple[Header, bytes]]:
    while stream.read(1):
        stream.seek(-1, io.SEEK_CUR)
        header = Header.read(stream)
        if header.get_uint8("op") == RecordType.CHUNK:
            (length,) = _unpack("<I", stream)
            content = stream.read(length or -1)  # the last chunk's length is still 0 after a crash
            yield from _ros1_records(io.BytesIO(decompressed(content, header.get_string("compression"))))
        else:
            yield header, _sized(stream)


def _unpack(layout: str, stream: BinaryIO) -> tuple[int, ...]:
    return struct.unpack(layout, _exactly(struct.calcsize(layout), stream))


def _sized(stream: BinaryIO) -> bytes:
    (length,) = _unpack("<I", stream)
    return _exactly(length, stream)


def _exactly(length: int, stream: BinaryIO) -> bytes:
    data = stream.read(length)
    if len(data) < length:
        raise EOFError
    return data


SCANS = {MCAP_MAGIC: scan_mcap, ROS1_MAGIC: scan_ros1, SQLITE_MAGIC: scan_sqlite}
