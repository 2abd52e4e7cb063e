"""The tool masks that a user supplies."""

from pathlib import Path

from stitch_inferencer_ros.arrays import Mask, Size, size_of
from stitch_inferencer_ros.config.input import InputConfig
from stitch_inferencer_ros.errors import InputError
from stitch_inferencer_ros.media.framing import cut
from stitch_inferencer_ros.media.images import list_images, read_mask


class MaskFolder:
    """One PNG for each frame, with that frame's stem."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths = {path.stem: path for path in list_images(folder) if path.suffix.lower() == ".png"}

    def find(self, stem: str) -> Path:
        if stem not in self._paths:
            raise InputError(f"{self._folder / stem}.png: this frame's mask is missing")
        return self._paths[stem]

    def read(self, stem: str, frame_size: Size, picture_size: Size, config: InputConfig) -> Mask:
        """A mask may have the size of the frame, or of the picture that the frame was cut from."""
        path = self.find(stem)
        mask = read_mask(path)
        if size_of(mask) == frame_size:
            return mask
        if size_of(mask) == picture_size:
            return cut(mask, config)
        found, wanted = (f"{width} x {height}" for width, height in (size_of(mask), frame_size))
        raise InputError(f"{path}: the mask has the wrong size: it is {found}, and its frame is {wanted}")
