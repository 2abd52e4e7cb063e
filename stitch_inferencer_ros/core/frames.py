"""What goes into the pipeline, and what the mask says about it."""

from dataclasses import dataclass
from typing import Final

from stitch_inferencer_ros.core.arrays import Image, Mask

# The values of a mask.
TISSUE: Final = 0
BORDER: Final = 85
PORT: Final = 170
TOOL: Final = 255

UNLABELLED: Final = 255  # in a segmenter's labels

MAX_PIXELS: Final = 8192 * 4320  # 8K


@dataclass(frozen=True, eq=False)
class Frame:
    image: Image
    stamp_ns: int = 0
    tool_mask: Mask | None = None  # non-zero is tool; takes the place of the mask networks
    name: str = ""  # the stem that its mask or label file has
    frame_id: str = ""
