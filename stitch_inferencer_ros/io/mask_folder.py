"""The tool masks that a user supplies."""

from pathlib import Path

from stitch_inferencer_ros.config.input import InputConfig
from stitch_inferencer_ros.core.arrays import Mask, Size, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.framing import cut, frame_rect
from stitch_inferencer_ros.io.images import list_images, read_mask, read_size


class MaskFolder:
    """One PNG for each frame, with its stem, and with its size or that of the picture it was cut from."""

    def __init__(self, folder: Path, config: InputConfig) -> None:
        self._folder = folder
        self._config = config
        self._paths = {path.stem: path for path in list_images(folder) if path.suffix.lower() == ".png"}

    def check(self, stem: str, picture_size: Size) -> None:
        if stem not in self._paths:
            raise InputError(f"{self._folder / stem}.png: this frame's mask is missing")
        size, frame_size = read_size(self._paths[stem]), frame_rect(picture_size, self._config).size
        if size not in (frame_size, picture_size):
            found, wanted = (f"{width} x {height}" for width, height in (size, frame_size))
            raise InputError(f"{self._paths[stem]}: the mask has the wrong size: it is {found}, its frame {wanted}")

    def read(self, stem: str, picture_size: Size) -> Mask:
        self.check(stem, picture_size)
        mask = read_mask(self._paths[stem])
        return cut(mask, self._config) if size_of(mask) == picture_size else mask
