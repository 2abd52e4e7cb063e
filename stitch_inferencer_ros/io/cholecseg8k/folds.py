"""Five folds by the paper's rule. The paper does not list its own, so these are not the very same."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Final

import numpy as np

from stitch_inferencer_ros.core.arrays import Array
from stitch_inferencer_ros.io.cholecseg8k.clips import CLASS_NAMES, Clip, read_classes

FOLDS: Final = 5
_SPLIT_BY_CLIP: Final = ("video01", "video09", "video12")  # they hold the rare classes
_MASK_STRIDE: Final = 10  # neighbouring frames show the same classes


def assign_folds(clips: Sequence[Clip]) -> dict[Clip, int]:
    """Each clip's fold, from 1. Videos stay whole, and each class is spread over the folds as evenly as it can be."""
    by_name: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        by_name[clip.folder.name if clip.video in _SPLIT_BY_CLIP else clip.video].append(clip)
    groups = list(by_name.values())
    pixels = np.array([sum(map(_class_pixels, group)) for group in groups])
    shares = pixels / np.maximum(pixels.sum(axis=0), 1)

    held = np.zeros((FOLDS, len(CLASS_NAMES)))
    fold_of: dict[Clip, int] = {}
    for index in np.argsort(-shares.max(axis=1), kind="stable"):  # the hardest to balance go first
        fold = int(np.argmin(held @ shares[index]))
        held[fold] += shares[index]
        fold_of |= dict.fromkeys(groups[index], fold + 1)
    return fold_of


def _class_pixels(clip: Clip) -> Array:
    labels = np.concatenate([read_classes(mask).ravel() for mask in clip.masks[::_MASK_STRIDE]])
    return np.bincount(labels, minlength=256)[: len(CLASS_NAMES)]
