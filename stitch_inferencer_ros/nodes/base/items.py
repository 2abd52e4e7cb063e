"""The data that nodes pass to one another. An item is converted to a message only to cross DDS."""

import importlib
from functools import cache
from typing import Any, NamedTuple

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.core.records import MappedFrame, Pairing, SensedFrame
from stitch_inferencer_ros.core.spatial import Cloud, Depth
from stitch_inferencer_ros.core.views import View, is_drawn
from stitch_inferencer_ros.io.messages.codec import PACKAGE, Message, stamp_ns_of
from stitch_inferencer_ros.io.messages.encodings import pixels_of
from stitch_inferencer_ros.io.messages.stages import StageMessages, depth_of, mapped_frame_of, pairing_of


@cache
def _message_class(name: str) -> Any:
    module, _, kind = name.rpartition("/")
    return getattr(importlib.import_module(module.replace("/", ".")), kind)


messages = StageMessages(_message_class)


class Picture(NamedTuple):
    header: Message
    pixels: Array

    def to_message(self) -> Message:
        return messages.image(self.header, self.pixels)

    @classmethod
    def from_message(cls, message: Message) -> "Picture":
        return cls(message.header, pixels_of(message))


class Masked(NamedTuple):
    header: Message
    session: int
    sequence: int
    image: Image
    mask: Mask

    def sensed(self, pairing: Pairing | None = None, depth: Depth | None = None) -> SensedFrame:
        frame = Frame(self.image, stamp_ns_of(self.header), frame_id=self.header.frame_id)
        return SensedFrame(frame, self.mask, pairing, depth)

    def to_message(self) -> Message:
        return messages.masked_frame(*self)

    @classmethod
    def from_message(cls, message: Message) -> "Masked":
        image, mask = pixels_of(message.image), pixels_of(message.mask)
        if (message.image.encoding, message.mask.encoding) != ("rgb8", "mono8") or size_of(image) != size_of(mask):
            raise InputError("expected an rgb8 image and a mono8 mask of the same size")
        return cls(message.header, message.session, message.sequence, image, mask)


class LeftFrame(NamedTuple):
    frame: Masked
    topic: str
    sent_ns: int

    def to_message(self) -> Message:
        kind = _message_class(f"{PACKAGE}/msg/LeftFrame")
        return kind(frame=self.frame.to_message(), topic=self.topic, sent_ns=self.sent_ns)

    @classmethod
    def from_message(cls, message: Message) -> "LeftFrame":
        return cls(Masked.from_message(message.frame), message.topic, message.sent_ns)


class Sensed(NamedTuple):
    frame: Masked
    pairing: Pairing
    depth: Depth | None

    def to_message(self) -> Message:
        return messages.sensed_frame(self.frame.to_message(), self.pairing, self.depth)

    @classmethod
    def from_message(cls, message: Message) -> "Sensed":
        depth = next(map(depth_of, message.depth), None)
        return cls(Masked.from_message(message.frame), pairing_of(message.pairing), depth)


class Mapped(NamedTuple):
    homography: Message
    frame: MappedFrame

    @property
    def header(self) -> Message:
        return self.homography.header

    @property
    def view(self) -> View:
        return self.frame.view

    @property
    def size_bytes(self) -> int:
        view = self.view
        motion = (view.motion.flow, view.motion.confidence) if view.motion else ()
        surface = (view.surface.age_s,) * 3 if view.surface else ()
        eyes = (self.frame.pairing and self.frame.pairing.pictures) or ()
        pictures = (*eyes, *(view.wide or ()), *(one for one in (view.roi, view.medium) if one is not None))
        arrays = filter(is_drawn, (view.mask, view.age_s, *pictures, *motion, *surface))
        return sum(array.nbytes for array in arrays)

    def to_message(self) -> Message:
        return messages.mapped_frame(self.homography, self.frame)

    @classmethod
    def from_message(cls, message: Message) -> "Mapped":
        return cls(message.view.homography, mapped_frame_of(message))


class Viewed(Mapped):
    """The part of it that users' nodes get."""

    def to_message(self) -> Message:
        return messages.view(self.homography, self.view)


class Points(NamedTuple):
    header: Message
    cloud: Cloud

    def to_message(self) -> Message:
        return messages.cloud(self.header, self.cloud)
