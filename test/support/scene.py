"""A short phantom recording on disk, with everything that `run` can be given."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from stitch_inferencer_ros.phantom import Phantom, write_segmenter
from support.recordings import write_folder

PHANTOM = Phantom(size=(320, 240))
INDICES = range(6, 42, 2)  # from before the tools come until they are fully in
POINTS = [[160, 120], [110.5, 90, 24, 20]]


class Scene(NamedTuple):
    frames: Path
    masks: Path
    points: Path
    model: Path


@cache
def exposures():
    return [PHANTOM.frame(index) for index in INDICES]


def write_scene(folder, count=None):
    scene = Scene(folder / "mes images é", folder / "masks", folder / "points.json", folder / "model.onnx")
    write_folder(scene.frames, [exposure.image for exposure in exposures()[:count]])
    write_folder(scene.masks, [exposure.tool_mask for exposure in exposures()[:count]])
    scene.points.write_text(json.dumps(POINTS))
    write_segmenter(scene.model)
    return scene
