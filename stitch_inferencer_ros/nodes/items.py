"""The data that nodes pass to one another. An item is converted to a message only to cross DDS."""

import importlib
from functools import cache
from typing import Any, NamedTuple

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.views import View
from stitch_inferencer_ros.io.encodings import pixels_of
from stitch_inferencer_ros.io.messages import Message, Messages, view_of


@cache
def _message_class(name: str) -> Any:
    module, _, kind = name.rpartition("/")
    return getattr(importlib.import_module(module.replace("/", ".")), kind)


messages = Messages(_message_class)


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

    def to_message(self) -> Message:
        return messages.masked_frame(*self)

    @classmethod
    def from_message(cls, message: Message) -> "Masked":
        image, mask = pixels_of(message.image), pixels_of(message.mask)
        if (message.image.encoding, message.mask.encoding) != ("rgb8", "mono8") or size_of(image) != size_of(mask):
            raise InputError("expected an rgb8 image and a mono8 mask of the same size")
        return cls(message.header, message.session, message.sequence, image, mask)


class Stitched(NamedTuple):
    homography: Message
    view: View

    @property
    def header(self) -> Message:
        return self.homography.header

    def to_message(self) -> Message:
        return messages.view(self.homography, self.view)

    @classmethod
    def from_message(cls, message: Message) -> "Stitched":
        return cls(message.homography, view_of(message))
