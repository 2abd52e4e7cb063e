"""Trying a model out on a made-up image, since most files do not say what they take or give."""

from contextlib import suppress

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Size, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.runtime.loaded_model import LoadedModel, refusing, shape_text
from stitch_inferencer_ros.runtime.scoring import Conventions, to_batch

AWKWARD_SIZE = (101, 75)
ROUND_SIZE = (224, 160)
ENCODER_STRIDE = 32
MAX_CLASSES = 255  # labels have eight bits, and 255 means unlabelled


def find_size_step(model: LoadedModel, conventions: Conventions) -> int:
    """The number that the sides of the model's input must be multiples of."""
    with suppress(Exception):  # however a model objects to a size, it gets round ones instead
        if size_of(model.run(trial_batch(AWKWARD_SIZE, conventions))[0, 0]) == AWKWARD_SIZE:
            return 1
    return ENCODER_STRIDE


def count_classes(name: str, model: LoadedModel, conventions: Conventions, input_size: Size | None) -> int:
    """Refuses a model whose output is not one score map per class."""
    width, height = input_size or ROUND_SIZE
    hint = "" if input_size else " (if it takes one size only, set its input_size)"
    with refusing(name, f"fails on a 1 x 3 x {height} x {width} input{hint}"):
        scores = model.run(trial_batch((width, height), conventions))
    if not _covers(scores, (width, height)):
        raise InputError(
            f"{name}: its output must be 1 x classes x height x width, "
            f"but is {shape_text(scores.shape)} for an input of 1 x 3 x {height} x {width}"
        )
    if not np.issubdtype(scores.dtype, np.floating):
        raise InputError(f"{name}: its output must be floating-point scores, not {scores.dtype}")
    if np.isnan(scores).any():
        raise InputError(f"{name}: its output holds NaN")
    if scores.shape[1] > MAX_CLASSES:
        raise InputError(f"{name}: its output has {scores.shape[1]} classes, and at most {MAX_CLASSES} are supported")
    return scores.shape[1]


def trial_batch(size: Size, conventions: Conventions) -> Array:
    image = np.random.default_rng(0).integers(1, 256, (size[1], size[0], 3), np.uint8)
    return to_batch(image, conventions)


def _covers(scores: Array, input_size: Size) -> bool:
    """Score maps may be reduced, but alike both ways. A classifier's or a channels-last output is not."""
    if scores.ndim != 4 or scores.shape[0] != 1 or scores.shape[1] < 1 or min(scores.shape[2:]) < 2:
        return False
    stretch = (scores.shape[3] / input_size[0]) / (scores.shape[2] / input_size[1])
    return 2 / 3 < stretch < 3 / 2
