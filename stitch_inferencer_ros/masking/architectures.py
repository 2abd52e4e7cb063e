"""The sizes and files of our two tool models. Importable without torch."""

from pathlib import Path
from typing import Final, NamedTuple

from stitch_inferencer_ros.core.arrays import Size
from stitch_inferencer_ros.core.errors import InputError

BUNDLED_FILE: Final = Path(__file__).with_name("tools.onnx")
ACCURATE_DECODER_FILE: Final = Path(__file__).with_name("accurate.safetensors")

# A model that states this was trained on the scope's field alone, and is shown no more of the border than that.
CROP_TO_FIELD: Final = "crop_to_field"
# A model that states this runs on at least one in so many frames, and its mask is propagated to the others.
MAX_INTERVAL: Final = "max_interval"


class Architecture(NamedTuple):
    blocks: tuple[int, ...]  # those of DINOv2, counted from 1, whose output the decoder reads
    token_px: int  # the side of the input's square that one token covers
    input_size: Size  # in training
    max_interval: int

    def grid(self, input_size: Size) -> Size:
        """Columns and rows of tokens."""
        return round(input_size[0] / self.token_px), round(input_size[1] / self.token_px)


TEACHER: Final = Architecture((6, 9, 12), 16, (384, 288), max_interval=1)
STUDENT: Final = Architecture((3, 5, 7), 20, (320, 256), max_interval=6)


def shipped(file: Path) -> Path:
    """An installation for commercial use leaves our weights out."""
    if not file.is_file():
        raise InputError(f"this installation leaves out {file}: name a model of your own, or give tool masks")
    return file
