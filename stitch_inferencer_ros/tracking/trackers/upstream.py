"""What the adapters of other people's point trackers share."""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import numpy as np
import torch

from stitch_inferencer_ros.config.tracking import TrackingConfig
from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.runtime.loaded_model import refusing
from stitch_inferencer_ros.tracking.tracker import Tracks


def import_upstream(module: str, config: TrackingConfig, repository: str) -> ModuleType:
    if config.folder:
        sys.path.append(str(Path(config.folder).expanduser().resolve()))
    with refusing("tracking.folder", f"{config.tracker} needs a clone of github.com/{repository} and its requirements"):
        return importlib.import_module(module)


def weights_file(config: TrackingConfig, expected: str) -> Path:
    path = Path(config.weights).expanduser()
    if not path.is_file():
        raise InputError(f"tracking.weights: {config.tracker} needs the file {expected} (got {config.weights!r})")
    return path


def as_batch(images: Sequence[Image], device: torch.device) -> torch.Tensor:
    """T x 3 x H x W, RGB in 0-255."""
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2).float()


def as_queries(boxes: Sequence[Box], device: torch.device) -> torch.Tensor:
    """1 x N x (frame, x, y): the boxes' centres in the first frame."""
    return torch.tensor([[(0, box.x, box.y) for box in boxes]], dtype=torch.float32, device=device)


def as_tracks(boxes: Sequence[Box], centres: Sequence[Sequence[float]], visible: Sequence[bool]) -> Tracks:
    """A point tracker follows a box's centre and leaves its size alone."""
    answers = zip(boxes, centres, visible, strict=True)
    return [box._replace(x=x, y=y) if seen else None for box, (x, y), seen in answers]
