"""A task's random examples, in batches. A step's batch depends on the seed alone, so a resumed run sees the same."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from stitch_inferencer_ros.training.recipes import Recipe
from stitch_inferencer_ros.training.tasks import Task


class Batch(NamedTuple):
    images: Tensor  # N x H x W x 3 bytes
    labels: Tensor  # N x H x W bytes
    scenes: Tensor  # N numbers: the same number is the same picture


class _Draws(Dataset[Batch]):
    def __init__(self, task: Task, recipe: Recipe) -> None:
        self._draw, self._seed, self._scenes = task.draw, recipe.seed, recipe.scenes

    def __getitem__(self, index: int) -> Batch:
        if self._scenes:
            epoch, place = divmod(index, self._scenes)
            index = int(np.random.default_rng([self._seed, epoch, 1]).permutation(self._scenes)[place])
        image, labels = self._draw(np.random.default_rng([self._seed, index]))
        return Batch(torch.from_numpy(image), torch.from_numpy(labels), torch.tensor(index))


def batches(task: Task, recipe: Recipe, steps: range, workers: int) -> Iterator[Batch]:
    """With no workers, this process draws them."""
    cv2.setNumThreads(1)  # OpenCV's thread pool does not survive a fork
    loader = DataLoader(
        _Draws(task, recipe),
        recipe.batch_size,
        sampler=range(steps.start * recipe.batch_size, steps.stop * recipe.batch_size),
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,  # the store is shared, not copied
        pin_memory=workers > 0,
    )
    return iter(loader)


def as_input(images: Tensor) -> Tensor:
    """N x H x W x 3 bytes -> N x 3 x H x W in 0-1."""
    return images.permute(0, 3, 1, 2) / 255
