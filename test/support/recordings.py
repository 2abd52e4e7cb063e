"""Writes frames as the recordings that users have."""

from fractions import Fraction

import av
import numpy as np
import PIL.Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from stitch_inferencer_ros.core.frames import Frame
from support.image_messages import encoded

ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_JAZZY)
TOPIC = "/camera/image_raw"
START_NS, PERIOD_NS = 1_700_000_000 * 10**9, 40_000_000


def noise_frames(count, size=(40, 30), start_ns=START_NS):
    """No two are alike, and none can be compressed."""
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (count, size[1], size[0], 3), np.uint8)
    return [Frame(image, start_ns + index * PERIOD_NS, frame_id="/camera") for index, image in enumerate(images)]


def write_folder(folder, images, suffix=".png"):
    folder.mkdir(parents=True)
    for index, image in enumerate(images):
        PIL.Image.fromarray(image).save(folder / f"{index:06d}{suffix}")
    return folder


def write_video(path, images, times_ms=None, codec="libx264", **container_options):
    """At 25 frames/s, unless each frame's time is given."""
    with av.open(f"file:{path}", "w", options=container_options) as container:
        stream = container.add_stream(codec, 25, {"crf": "10"} if codec == "libx264" else {})
        stream.height, stream.width = images[0].shape[:2]
        stream.codec_context.time_base = Fraction(1, 1000 if times_ms else 25)
        for index, image in enumerate(images):
            picture = av.VideoFrame.from_ndarray(image, format="rgb24")
            picture.pts = times_ms[index] if times_ms else index
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def image_entries(frames, topic=TOPIC, encode=lambda image: encoded(image, "bgr8")):
    """Entries for `write_bag`: (topic, stamp_ns, frame_id, the message's other fields)."""
    return [(topic, frame.stamp_ns, frame.frame_id, encode(frame.image)) for frame in frames]


def write_bag(path, entries, storage="mcap", compression=None, log_times_ns=None):
    """`storage` is mcap, sqlite3 or ros1. `compression` is file, message or storage, or ROS 1's bz2 or lz4."""
    types = ROS1 if storage == "ros1" else ROS2
    serialize = types.serialize_ros1 if storage == "ros1" else types.serialize_cdr
    log_times_ns = log_times_ns or [entry[1] for entry in entries]
    connections = {}
    with _writer(path, storage, compression) as writer:
        for log_time_ns, (topic, *content) in sorted(zip(log_times_ns, entries, strict=True), key=lambda e: e[0]):
            message = _message(types, *content)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=types)
            writer.write(connections[topic], log_time_ns, serialize(message, message.__msgtype__))
    return path


def cut_off(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    return path


def _writer(path, storage, compression):
    if storage == "ros1":
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
        return writer
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    return writer


def _message(types, stamp_ns, frame_id, content):
    fields = vars(content)
    stamp = types.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
    header = types.types["std_msgs/msg/Header"](*([0] if types is ROS1 else []), stamp, frame_id)
    name = "Image" if "encoding" in fields else "CompressedImage" if "format" in fields else "CameraInfo"
    if name == "CameraInfo":
        fields = fields | {"d": np.array(fields["d"])}
        fields = {key.upper() if types is ROS1 and len(key) == 1 else key: value for key, value in fields.items()}
        region = types.types["sensor_msgs/msg/RegionOfInterest"](*fields.get("roi", (0, 0, 0, 0)), False)
        fields = {"binning_x": 0, "binning_y": 0} | fields | {"roi": region}
    return types.types[f"sensor_msgs/msg/{name}"](header=header, **fields)
