import shutil
import sqlite3
import struct
import tracemalloc
from contextlib import closing
from dataclasses import replace

import mcap.writer
import numpy as np
import pytest
from mcap.reader import make_reader

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.sources import open_source
from support.image_messages import compressed, encoded
from support.recordings import PERIOD_NS, START_NS, TOPIC, cut_off, image_entries, noise_frames, write_bag

FRAMES = noise_frames(20, (80, 60))
FORMS = [
    *(("mcap", compression) for compression in (None, "storage", "file", "message")),
    *(("sqlite3", compression) for compression in (None, "file", "message")),
    *(("ros1", compression) for compression in (None, "bz2", "lz4")),
]


def bag_of(folder, storage="mcap", compression=None, frames=FRAMES):
    return write_bag(folder / ("in.bag" if storage == "ros1" else "in"), image_entries(frames), storage, compression)


def storage_file(bag):
    return next(bag.glob("in*")) if bag.is_dir() else bag


def assert_frames(source, wanted):
    found = list(source)
    assert [(frame.stamp_ns, frame.frame_id) for frame in found] == [(one.stamp_ns, one.frame_id) for one in wanted]
    np.testing.assert_array_equal([frame.image for frame in found], [frame.image for frame in wanted])


@pytest.mark.parametrize(("storage", "compression"), FORMS)
def test_every_form_of_bag_gives_its_frames(storage, compression, tmp_path, caplog):
    bag = bag_of(tmp_path, storage, compression)
    assert (open_source(bag).count, open_source(bag).frame_rate_hz) == (20, pytest.approx(25))
    assert_frames(open_source(bag), FRAMES)
    assert_frames(open_source(storage_file(bag)), FRAMES)
    assert_frames(open_source(bag, Config(input={"start_s": 0.08, "end_s": 0.2})), FRAMES[2:5])
    if bag.is_dir():
        (bag / "metadata.yaml").unlink()
        assert_frames(open_source(bag), FRAMES)
    assert caplog.text == ""


@pytest.mark.parametrize("name", ["salle d'opération #2 50%25?.db3", "IN.MCAP"])
def test_any_file_name_will_do(name, tmp_path, caplog):
    bag = bag_of(tmp_path, "sqlite3" if name.endswith("db3") else "mcap")
    assert_frames(open_source(storage_file(bag).rename(tmp_path / name)), FRAMES)
    assert caplog.text == ""


def test_an_old_bag_without_type_definitions(tmp_path):
    file = storage_file(bag_of(tmp_path, "sqlite3"))
    with closing(sqlite3.connect(file)) as database:
        database.executescript("DROP TABLE message_definitions; DROP TABLE schema;")
    assert_frames(open_source(file), FRAMES)


@pytest.mark.parametrize("compression", list(mcap.writer.CompressionType))
def test_mcap_files_of_another_writer_whole_and_cut_off(compression, tmp_path):
    with storage_file(bag_of(tmp_path)).open("rb") as source, (tmp_path / "other.mcap").open("wb") as target:
        writer = mcap.writer.Writer(target, chunk_size=50_000, compression=compression)
        writer.start("ros2")
        channel = writer.register_channel(TOPIC, "cdr", writer.register_schema("sensor_msgs/msg/Image", "", b""))
        for _, _, message in make_reader(source).iter_messages():
            writer.add_message(channel, message.log_time, message.data, message.publish_time)
        writer.finish()
    assert_frames(open_source(tmp_path / "other.mcap"), FRAMES)
    assert_frames(list(open_source(cut_off(tmp_path / "other.mcap", 0.5)))[:8], FRAMES[:8])


def test_a_split_bag_is_read_in_its_order_and_an_empty_last_part_is_a_warning(tmp_path, caplog):
    (tmp_path / "split").mkdir()
    for part in range(11):
        bag = bag_of(tmp_path / str(part), frames=FRAMES[part : part + 1])
        storage_file(bag).rename(tmp_path / "split" / f"in_{part}.mcap")
    (tmp_path / "split" / "in_11.mcap").touch()
    assert_frames(open_source(tmp_path / "split"), FRAMES[:11])
    assert "in_11.mcap" in caplog.text


@pytest.mark.parametrize(("storage", "compression"), [form for form in FORMS if form[1] != "bz2"])
def test_a_bag_cut_off_by_a_crash_gives_the_frames_it_has(storage, compression, tmp_path, caplog):
    frames = noise_frames(20, (200, 160))
    bag = bag_of(tmp_path, storage, compression, frames)
    cut_off(storage_file(bag), 0.6)
    found = list(open_source(bag))
    assert 9 <= len(found) <= 12
    assert_frames(found, frames[: len(found)])
    assert len(caplog.records) == 1
    assert f"{storage_file(bag)}: the recording is truncated" in caplog.text


def test_a_ros1_recorder_that_died_left_its_last_chunk_without_a_length(tmp_path):
    data = bytearray(cut_off(bag_of(tmp_path, "ros1"), 0.5).read_bytes())
    chunk = data.index(b"op=\x05") - 8
    (header_length,) = struct.unpack_from("<I", data, chunk)
    struct.pack_into("<I", data, chunk + 4 + header_length, 0)
    (tmp_path / "in.bag.active").write_bytes(data)
    assert_frames(open_source(tmp_path / "in.bag.active"), FRAMES[:9])


def test_messages_that_a_crash_left_in_the_write_ahead_log(tmp_path):
    bag = bag_of(tmp_path, "sqlite3", frames=FRAMES[:1])
    with closing(sqlite3.connect(storage_file(bag), isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(
            "INSERT INTO messages (topic_id, timestamp, data) SELECT topic_id, timestamp, data FROM messages"
        )
        shutil.copytree(bag, tmp_path / "crashed", ignore=shutil.ignore_patterns("metadata.yaml"))
    assert_frames(open_source(tmp_path / "crashed"), FRAMES[:1] * 2)


def test_stamps_are_the_headers_even_where_they_are_zero(tmp_path):
    frames = [replace(frame, stamp_ns=0) for frame in FRAMES]
    bag = write_bag(tmp_path / "in", image_entries(frames), log_times_ns=[frame.stamp_ns for frame in FRAMES])
    assert_frames(open_source(bag), frames)


def test_topics_are_picked_or_listed(tmp_path):
    entries = image_entries(FRAMES[:2]) + image_entries(FRAMES[2:4], "/other/image/compressed", compressed)
    bag = write_bag(tmp_path / "in", entries)
    with pytest.raises(InputError, match="--topic: /camera/image_raw, /other/image/compressed"):
        open_source(bag)
    with pytest.raises(InputError, match="no image topic /typo; it has /camera/image_raw, /other"):
        open_source(bag, topic="/typo")
    assert_frames(open_source(bag, topic="camera/image_raw"), FRAMES[:2])
    assert_frames(open_source(bag, topic="/other/image"), FRAMES[2:4])


def test_malformed_messages_are_dropped_and_reported_once(tmp_path, caplog):
    entries = image_entries(FRAMES[:5])
    for _, _, _, message in entries[1:3]:
        message.data = message.data[:100]
    assert_frames(open_source(write_bag(tmp_path / "in", entries)), [FRAMES[0], *FRAMES[3:5]])
    (warning,) = caplog.messages
    assert f"{TOPIC}: dropped 2 malformed messages; the first: the data is too short" in warning
    with pytest.raises(InputError, match=f"{TOPIC}: none of its 2 messages can be decoded: the data is too short"):
        list(open_source(write_bag(tmp_path / "bad", entries[1:3])))


def test_a_missing_part_is_named(tmp_path):
    bag = bag_of(tmp_path)
    storage_file(bag).unlink()
    with pytest.raises(InputError, match=r"in\.mcap: this part of the bag is missing"):
        open_source(bag)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_memory_is_flat_on_a_bag_ten_times_longer(storage, tmp_path):
    message = encoded(noise_frames(1, (240, 180))[0].image, "bgr8")
    peaks = []
    for count in (30, 30, 300):  # the first only warms the caches up
        entries = [(TOPIC, START_NS + index * PERIOD_NS, "", message) for index in range(count)]
        bag = write_bag(tmp_path / f"{len(peaks)}{'.bag' * (storage == 'ros1')}", entries, storage)
        tracemalloc.start()
        assert sum(1 for _ in open_source(bag)) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


def test_the_backup_that_reindexing_leaves_is_no_second_part(tmp_path):
    shutil.copy(bag_of(tmp_path, "ros1"), tmp_path / "in.orig.bag")
    assert_frames(open_source(tmp_path), FRAMES)
