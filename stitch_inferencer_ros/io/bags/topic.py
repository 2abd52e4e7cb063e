"""A bag's image topic as a recording."""

import logging
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from stitch_inferencer_ros.config.input import InputConfig
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.io.bags.reader import Bag, deserialized
from stitch_inferencer_ros.io.bags.salvage import Channel
from stitch_inferencer_ros.io.encodings import Decoder
from stitch_inferencer_ros.io.messages import stamp_ns_of
from stitch_inferencer_ros.io.recording import Recording

PLAUSIBLE_RATES_HZ = (1.0, 240.0)

logger = logging.getLogger(__name__)


class BagTopic(Recording):
    """As in the live graph, frames keep their headers' stamps, and a malformed message is dropped."""

    def __init__(self, bag: Bag, channel: Channel, config: InputConfig) -> None:
        self._bag = bag
        self.topic = channel.topic
        self._config = config
        counts, start_ns, end_ns = bag.contents
        rate_hz = (counts[channel] - 1) * 1e9 / max(1, end_ns - start_ns)
        plausible = PLAUSIBLE_RATES_HZ[0] <= rate_hz <= PLAUSIBLE_RATES_HZ[1]
        self.frame_rate_hz = rate_hz if plausible else config.frame_rate_hz
        self.count = None if config.start_s or config.end_s else counts[channel]

    def __iter__(self) -> Iterator[Frame]:
        decoder = Decoder(self._config)
        decoded, dropped, first_cause = 0, 0, ""
        for record in self._bag.records(self.topic, self._config.start_s, self._config.end_s):
            try:
                message = deserialized(record)
                picture = decoder.picture(message)
            except InputError as error:
                dropped += 1
                first_cause = first_cause or str(error)
                continue
            decoded += 1
            yield Frame(picture, stamp_ns_of(message.header), frame_id=message.header.frame_id)
        where = f"{self._bag.path}: {self.topic}"
        if dropped and not decoded:
            raise InputError(f"{where}: none of its {dropped} messages can be decoded: {first_cause}")
        if dropped:
            logger.warning("%s: dropped %d malformed messages; the first: %s", where, dropped, first_cause)

    def camera_info(self, eye: str = "") -> Any:
        namespace = PurePosixPath(self.topic.removesuffix("/compressed")).parent
        return self._bag.camera_info(str(namespace / eye / "camera_info"))


def open_topic(path: Path, config: InputConfig, topic: str) -> BagTopic:
    bag = Bag(path)
    return BagTopic(bag, bag.image_topic(topic), config)


def open_two_topics(path: Path, config: InputConfig, left: str, right: str) -> tuple[BagTopic, BagTopic]:
    bag = Bag(path)
    right_channel = bag.image_topic(right)
    left_channel = bag.image_topic(left, other_than=right_channel.topic)
    if left_channel == right_channel:
        raise InputError(f"--right: {right} is the left eye's topic too")
    return BagTopic(bag, left_channel, config), BagTopic(bag, right_channel, config)
