"""The stereo rig, from a file or from the eyes' latest `camera_info`."""

import math
import threading
import time
from contextlib import suppress

from rclpy.node import Node, NodeNameNonExistentError

from stitch_inferencer_ros.config.stereo import StereoConfig
from stitch_inferencer_ros.core.arrays import Size
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.messages import Message
from stitch_inferencer_ros.stereo.calibration import (
    camera_info_fields,
    names_rectified,
    read_calibration,
    rectified_eyes,
    rig_from_camera_info,
)
from stitch_inferencer_ros.stereo.rig import Rig

_PATIENCE_S = 1.0  # for the first camera_info, from the first pair


def camera_topic(node: Node, masked_frames: str) -> str:
    """The image topic of the node that publishes `masked_frames`, or an empty text while there is none."""
    images = []
    for publisher in node.get_publishers_info_by_topic(node.resolve_topic_name(masked_frames)):
        with suppress(NodeNameNonExistentError):  # it is being discovered, or has just ended
            topics = node.get_subscriber_names_and_types_by_node(publisher.node_name, publisher.node_namespace)
            images += [name for name, types in topics if any(kind.endswith("Image") for kind in types)]
    return max(images, key=names_rectified, default="")  # the other may be a tool mask


class LiveCalibration:
    """While `rig` is None, `problem` says why. Thread-safe."""

    def __init__(self, config: StereoConfig, info_topics: list[str], image_topics: list[str]) -> None:
        self.rig: Rig | None = None
        self.problem = ""
        self._config, self._file, self._source = config, config.calibration, " and ".join(info_topics)
        self._rectified = rectified_eyes(config, image_topics)
        self._infos: list[Message | None] = [None, None]
        self._sizes: tuple[Size, Size] | None = None
        self._first_pair_time = math.inf
        self._lock = threading.Lock()
        self._read()

    @property
    def failed(self) -> bool:
        """Whether there is no rig, and no `camera_info` is still awaited."""
        awaited = not self._file and None in self._infos and time.monotonic() < self._first_pair_time + _PATIENCE_S
        return self.rig is None and not awaited

    def note_info(self, side: int, info: Message) -> None:
        with self._lock:
            earlier, self._infos[side] = self._infos[side], info
            # Most cameras repeat it with every frame.
            if earlier is None or camera_info_fields(earlier) != camera_info_fields(info):
                self._read()

    def note_image_topics(self, topics: list[str]) -> None:
        with self._lock:
            if (rectified := rectified_eyes(self._config, topics)) != self._rectified:
                self._rectified = rectified
                self._read()

    def note_sizes(self, left: Size, right: Size) -> None:
        with self._lock:
            self._first_pair_time = min(self._first_pair_time, time.monotonic())
            if self._sizes != (left, right):
                self._sizes = left, right
                self._read()

    def _read(self) -> None:
        left, right = self._infos
        try:
            if self._file:
                rig = read_calibration(self._file, self._rectified)
            else:
                rig = rig_from_camera_info(left, right, self._source, self._rectified)
            if self._sizes:
                rig.check_sizes(*self._sizes)
        except InputError as error:
            self.rig, self.problem = None, str(error)
        else:
            self.rig, self.problem = rig, ""
