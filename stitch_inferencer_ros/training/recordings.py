"""Examples from unlabelled recordings: a spread of their frames, with the masks that the teacher gives them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.config.mask import MaskConfig, ToolsConfig
from stitch_inferencer_ros.config.runtime import RuntimeConfig
from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import BORDER, TOOL
from stitch_inferencer_ros.core.imaging import reduced, where_equal
from stitch_inferencer_ros.io.sources import open_source
from stitch_inferencer_ros.masking.border import robust_border
from stitch_inferencer_ros.masking.masker import Masker
from stitch_inferencer_ros.training.examples import Example

MAX_FRAMES = 400  # of all recordings together
_SIDE_PX = 640
_THUMBNAIL = (32, 24)
_MIN_CHANGE = 6  # grey levels, on average over the thumbnail


def sample_frames(recordings: Sequence[Path], config: Config, topic: str) -> list[Image]:
    sources = [open_source(path, config, topic) for path in recordings]  # a wrong path is refused before any is read
    frames = []
    for path, source in zip(recordings, sources, strict=True):
        sample = spread(_distinct(frame.image for frame in source), max(1, MAX_FRAMES // len(sources)))
        if not sample:
            raise InputError(f"{path}: all of its frames are black")
        frames += sample
    return frames


def spread(images: Iterable[Image], most: int) -> list[Image]:
    """Evenly spaced over a stream of unknown length, of which never more than `most` are held."""
    kept: list[Image] = []
    stride = 1
    for index, image in enumerate(images):
        if index % stride == 0:
            kept.append(image)
        if len(kept) > most:
            kept, stride = kept[::2], 2 * stride
    return kept


def model_labelled(frames: Iterable[Image], runtime: RuntimeConfig) -> list[Example]:
    teacher = Masker(Config(mask=MaskConfig(tools=ToolsConfig(model="accurate")), runtime=runtime))
    return [Example(frame, where_equal(teacher(frame), TOOL)) for frame in frames]


def _distinct(images: Iterable[Image]) -> Iterator[Image]:
    """Reduced, and without those that are black or nearly repeat the last one."""
    last = None
    for image in images:
        small = reduced(image, _SIDE_PX)
        thumbnail = cv2.resize(small, _THUMBNAIL, interpolation=cv2.INTER_AREA)
        is_new = last is None or np.mean(cv2.absdiff(thumbnail, last)) >= _MIN_CHANGE
        if is_new and (robust_border(small) != BORDER).any():
            last = thumbnail
            yield small
