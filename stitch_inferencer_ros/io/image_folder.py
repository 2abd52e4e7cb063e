"""A folder of images as a recording."""

import math
from collections.abc import Iterator
from pathlib import Path

from stitch_inferencer_ros.config.input import InputConfig
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.io.framing import BitDepth
from stitch_inferencer_ros.io.images import list_images, read_image
from stitch_inferencer_ros.io.recording import Recording


class ImageFolder(Recording):
    """Files have no stamps, so they follow each other at the configured frame rate."""

    def __init__(self, folder: Path, config: InputConfig) -> None:
        paths = list_images(folder)
        if not paths:
            raise InputError(f"{folder}: the folder has no images and no bag")
        self.frame_rate_hz = config.frame_rate_hz
        self._significant_bits = config.significant_bits
        start_ns, end_ns = round(config.start_s * 1e9), round(config.end_s * 1e9) or math.inf
        stamps_ns = {path: round(index * 1e9 / self.frame_rate_hz) for index, path in enumerate(paths)}
        self.stamps_ns = {path: stamp for path, stamp in stamps_ns.items() if start_ns <= stamp < end_ns}
        self.count = len(self.stamps_ns)

    def __iter__(self) -> Iterator[Frame]:
        depth = BitDepth(self._significant_bits)
        for path, stamp_ns in self.stamps_ns.items():
            yield Frame(read_image(path, depth), stamp_ns, name=path.stem)
