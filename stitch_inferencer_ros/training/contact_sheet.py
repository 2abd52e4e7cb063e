"""A picture of what a training changed: the masks before, after, and as they should be."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.config.mask import MaskConfig, ToolsConfig
from stitch_inferencer_ros.config.runtime import RuntimeConfig
from stitch_inferencer_ros.core.arrays import Image, Mask, size_of
from stitch_inferencer_ros.core.frames import TOOL
from stitch_inferencer_ros.core.imaging import where_equal
from stitch_inferencer_ros.masking.masker import Masker
from stitch_inferencer_ros.training.examples import Example

_COLUMNS = 6
_TILE_WIDTH_PX = 320
_GREEN = (0, 255, 120)


def contact_sheet(examples: Sequence[Example], model: Path, runtime: RuntimeConfig) -> Image:
    """A column for each of the frames whose masks changed most, for better or worse."""
    before, after = (_masks(name, examples, runtime) for name in ("bundled", str(model)))
    changes = [np.mean(old != new) for old, new in zip(before, after, strict=True)]
    shown = np.argsort(changes)[::-1][:_COLUMNS]
    rows = {"before": before, "after": after, "accurate": [example.labels for example in examples]}
    width, height = size_of(examples[0].image)
    size = (_TILE_WIDTH_PX, max(1, _TILE_WIDTH_PX * height // width))
    return np.vstack(
        [np.hstack([_tile(examples[i].image, masks[i], title, size) for i in shown]) for title, masks in rows.items()]
    )


def _masks(model: str, examples: Sequence[Example], runtime: RuntimeConfig) -> list[Mask]:
    masker = Masker(Config(mask=MaskConfig(tools=ToolsConfig(model=model)), runtime=runtime))
    return [where_equal(masker(example.image), TOOL) for example in examples]


def _tile(image: Image, mask: Mask, title: str, size: tuple[int, int]) -> Image:
    tile = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    tools = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
    tile[tools > 0] = 0.7 * tile[tools > 0] + 0.3 * np.array(_GREEN)
    cv2.drawContours(tile, cv2.findContours(tools, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, _GREEN)
    for colour, stroke in (((0, 0, 0), 3), ((255, 255, 255), 1)):
        cv2.putText(tile, title, (6, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, stroke, cv2.LINE_AA)
    return tile
