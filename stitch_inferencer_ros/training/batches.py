"""A task's random examples, in batches. A step's batch depends on the seed alone, so a resumed run sees the same."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from stitch_inferencer_ros.training.recipes import Recipe
from stitch_inferencer_ros.training.tasks import Task


class _Draws(Dataset[tuple[Tensor, Tensor]]):
    def __init__(self, task: Task, seed: int) -> None:
        self._draw, self._seed = task.draw, seed

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        image, labels = self._draw(np.random.default_rng([self._seed, index]))
        return torch.from_numpy(image), torch.from_numpy(labels)


def batches(task: Task, recipe: Recipe, steps: range, workers: int) -> Iterator[tuple[Tensor, Tensor]]:
    """N x H x W x 3 images and N x H x W labels, as bytes. With no workers, this process draws them."""
    cv2.setNumThreads(1)  # OpenCV's thread pool does not survive a fork
    loader = DataLoader(
        _Draws(task, recipe.seed),
        recipe.batch_size,
        sampler=range(steps.start * recipe.batch_size, steps.stop * recipe.batch_size),
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,  # the store is shared, not copied
        pin_memory=workers > 0,
    )
    return iter(loader)


def window(images: Tensor, labels: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """A random part of a batch, about half its area: twice as many different scenes fit in the same time."""
    sides = np.array(labels.shape[1:])
    height, width = kept = np.maximum(64, sides * 3 // 4 // 32 * 32)
    top, left = rng.integers(sides - kept + 1)
    part = np.s_[:, top : top + height, left : left + width]
    return images[part].contiguous(), labels[part]


def as_input(images: Tensor) -> Tensor:
    """N x H x W x 3 bytes -> N x 3 x H x W in 0-1."""
    return images.permute(0, 3, 1, 2) / 255
