"""The common form of every kind of model file, once it is loaded."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from stitch_inferencer_ros.core.arrays import Array, Size
from stitch_inferencer_ros.core.errors import InputError

if TYPE_CHECKING:
    import torch

# What a model may state about itself.
METADATA_KEYS = ("input_size", "mean", "std", "channel_order", "threshold", "class_names", "class_colours")


@dataclass(frozen=True)
class LoadedModel:
    run: Callable[[Array], Array]  # 1 x 3 x H x W float32 to the network's output, as yet unchecked
    backend: str
    metadata: dict[str, Any] = field(default_factory=dict)
    fixed_size: Size | None = None
    gpu_module: "torch.nn.Module | None" = None  # set where torch runs it on a GPU, to keep the pixels there
    replayable: bool = True  # false for a program, which may branch or keep state where a CUDA graph would not


def parse_metadata(texts: Mapping[str, str | bytes]) -> dict[str, Any]:
    """Values are JSON. Other tools write their own keys, and `bgr` comes without quotes, so other text stays text."""
    metadata: dict[str, Any] = {}
    for key, text in texts.items():
        try:
            metadata[key] = json.loads(text)
        except ValueError:
            if text:
                metadata[key] = text.decode() if isinstance(text, bytes) else text
    return metadata


def fixed_input_size(name: str, shape: list[Any]) -> Size | None:
    """Check a declared input shape, in which anything but an `int` stands for a free dimension."""
    fixed = [side if isinstance(side, int) else None for side in shape]
    if len(fixed) != 4 or fixed[0] not in (1, None) or fixed[1] not in (3, None):
        raise InputError(f"{name}: its input must be 1 x 3 x H x W, not {shape_text(shape)}")
    height, width = fixed[2:]
    return (width, height) if width and height else None


def shape_text(shape: Any) -> str:
    return " x ".join(str(side) for side in shape) or "a scalar"


def one_line(error: BaseException) -> str:
    """TorchScript puts the cause under a traceback; the others put it first."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return (lines[-1] if "TorchScript" in lines[0] else lines[0]).strip()[:300]


@contextmanager
def refusing(name: object, problem: str) -> Iterator[None]:
    """Other people's files and code can raise anything. Turn it into one line that names them."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name}: {problem}: {one_line(error)}") from error
