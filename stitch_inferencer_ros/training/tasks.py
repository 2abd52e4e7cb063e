"""Turns a folder of labelled images into what a trainer needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.random import Generator

from stitch_inferencer_ros.core.arrays import Mask
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.cholecseg8k import clips as cholecseg8k
from stitch_inferencer_ros.io.cholecseg8k.folds import assign_folds
from stitch_inferencer_ros.io.images import read_labels, read_mask
from stitch_inferencer_ros.training.augmentation import paper_augmented
from stitch_inferencer_ros.training.examples import IGNORED, Example, Pair, Store, hold_out, paired_files
from stitch_inferencer_ros.training.recipes import Recipe
from stitch_inferencer_ros.training.tool_scenes import ToolScenes, cut_to_field, phantom_examples

_REAL_PER_PHANTOM = 12


@dataclass(frozen=True)
class Task:
    class_names: tuple[str, ...]  # the background first
    score_maps: int
    draw: Callable[[Generator], Example]  # a random training example at the network's input size
    validation: Store


def tools_task(folder: Path, validation_folder: Path | None, recipe: Recipe, ports: bool, scratch: Path) -> Task:
    training, validation = _split(paired_files, folder, validation_folder)
    held_out = Store(_read(validation, _read_binary), recipe.input_size, scratch)
    draw: Callable[[Generator], Example]
    if recipe.is_light:
        phantoms = phantom_examples(0 if ports else len(training) // _REAL_PER_PHANTOM)
        width, height = recipe.input_size
        room_to_zoom = (width * 3 // 2, height * 3 // 2)
        store = Store(map(cut_to_field, chain(_read(training, read_mask), phantoms)), room_to_zoom, scratch)
        draw = ToolScenes(store, recipe.input_size, add_tools=not ports)
    else:
        draw = _paper_draw(Store(_read(training, _read_binary), recipe.input_size, scratch))
    return Task(("background", "port" if ports else "tool"), 1, draw, held_out)


def anatomy_task(
    folder: Path, validation_folder: Path | None, fold: int | None, names: Sequence[str], recipe: Recipe, scratch: Path
) -> Task:
    reader: Callable[[Path], Mask]
    if any(folder.glob(cholecseg8k.CLIP_PATTERN)):
        reader, names = cholecseg8k.read_classes, names or cholecseg8k.CLASS_NAMES
        splits = _by_fold(folder, fold) if fold else _split(_cholecseg8k_pairs, folder, validation_folder)
    elif fold:
        raise InputError(f"{folder}: --fold needs CholecSeg8k's layout, such as video01/video01_00080")
    else:
        reader, splits = read_labels, _split(paired_files, folder, validation_folder)
    training, validation = (Store(_read(pairs, reader), recipe.input_size, scratch) for pairs in splits)

    highest = [int(labels.max(where=labels != IGNORED, initial=0)) for labels in (*training.labels, *validation.labels)]
    if not max(highest):
        raise InputError(f"{folder}: its labels have no class but 0 ({IGNORED} means unlabelled)")
    names = names or [f"class {index}" for index in range(max(highest) + 1)]
    if max(highest) >= len(names):
        pair = [*splits[0], *splits[1]][int(np.argmax(highest))]
        raise InputError(f"{pair.labels}: it has class {max(highest)}, but only {len(names)} classes are named")
    return Task(tuple(names), len(names), _paper_draw(training), validation)


def _split(
    find: Callable[[Path], list[Pair]], folder: Path, validation_folder: Path | None
) -> tuple[Sequence[Pair], Sequence[Pair]]:
    return (find(folder), find(validation_folder)) if validation_folder else hold_out(find(folder))


def _by_fold(folder: Path, fold: int) -> tuple[Sequence[Pair], Sequence[Pair]]:
    training: list[Pair] = []
    validation: list[Pair] = []
    for clip, its_fold in assign_folds(cholecseg8k.find_clips(folder)).items():
        (validation if its_fold == fold else training).extend(map(Pair, clip.images, clip.masks))
    if not (training and validation):
        raise InputError(f"{folder}: it has too few videos for --fold {fold}")
    return training, validation


def _cholecseg8k_pairs(folder: Path) -> list[Pair]:
    return [pair for clip in cholecseg8k.find_clips(folder) for pair in map(Pair, clip.images, clip.masks)]


def _read(pairs: Sequence[Pair], reader: Callable[[Path], Mask]) -> Iterator[Example]:
    return (pair.read(reader) for pair in pairs)


def _read_binary(path: Path) -> Mask:
    return read_mask(path) // 255


def _paper_draw(store: Store) -> Callable[[Generator], Example]:
    return lambda rng: paper_augmented(store.pick(rng), rng)
