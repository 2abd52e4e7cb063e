"""Runs a model on synthetic images, since most files do not state their input and output."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Size
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.runtime.loaded_model import LoadedModel, refusing, shape_text
from stitch_inferencer_ros.runtime.scoring import Conventions, as_maps, to_batch

AWKWARD_SIZE = (101, 75)
ROUND_SIZE = (224, 160)
ENCODER_STRIDE = 32
MAX_CLASSES = 255  # labels have eight bits, and 255 means unlabelled


def find_size_step(model: LoadedModel, conventions: Conventions) -> int:
    """The number that the sides of the model's input must be multiples of."""
    with suppress(Exception):  # a model may raise anything for a size that it cannot take
        if model.run(trial_batch(AWKWARD_SIZE, conventions)).shape[-2:] == AWKWARD_SIZE[::-1]:
            return 1
    return ENCODER_STRIDE


def trial_outputs(name: str, model: LoadedModel, conventions: Conventions, input_size: Size | None) -> Iterator[Array]:
    """The C x h x w output for each trial image, computed when asked for. Refuses a model that gives no such maps."""
    width, height = size = input_size or ROUND_SIZE
    hint = "" if input_size else " (if it takes one size only, set its input_size)"
    for image in _trial_images(size):
        with refusing(name, f"fails on a 1 x 3 x {height} x {width} input{hint}"):
            output = model.run(to_batch(image, conventions))
        if output.dtype.kind not in "biuf" or not _covers(output, size):
            raise InputError(
                f"{name}: its output must be 1 x classes x height x width, or a class map of 1 x height x width, "
                f"but is {shape_text(output.shape)} for an input of 1 x 3 x {height} x {width}"
            )
        maps = as_maps(output)
        if np.isnan(maps).any():
            raise InputError(f"{name}: its output holds NaN")
        if len(maps) > MAX_CLASSES:
            raise InputError(f"{name}: its output has {len(maps)} classes, and at most {MAX_CLASSES} are supported")
        yield maps


def trial_batch(size: Size, conventions: Conventions) -> Array:
    return to_batch(next(_trial_images(size)), conventions)


def _trial_images(size: Size) -> Iterator[Image]:
    """Noise; blocks of colour, from near black to white; and smooth blends of colours."""
    random = np.random.default_rng(0)
    yield random.integers(1, 256, (size[1], size[0], 3), np.uint8)
    blocks = np.array(list(product((1, 128, 255), repeat=3)), np.uint8).reshape(3, 9, 3)
    yield cv2.resize(blocks, size, interpolation=cv2.INTER_NEAREST)
    yield cv2.resize(random.integers(1, 256, (6, 8, 3), np.uint8), size, interpolation=cv2.INTER_LINEAR)


def _covers(output: Array, input_size: Size) -> bool:
    """Maps may be reduced, but equally in both directions. A classifier's or a channels-last output is not."""
    if not 2 <= output.ndim <= 4 or (output.ndim > 2 and len(output) != 1) or not output.size:
        return False
    height, width = output.shape[-2:]
    return min(height, width) > 1 and 2 / 3 < (width / input_size[0]) / (height / input_size[1]) < 3 / 2
