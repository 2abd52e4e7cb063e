"""Loads the network that a mask setting names."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Final, Literal

import numpy as np

from stitch_inferencer_ros.config.mask import MaskModelConfig
from stitch_inferencer_ros.config.runtime import RuntimeConfig
from stitch_inferencer_ros.core.arrays import Image, Mask, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.geometry import Rect
from stitch_inferencer_ros.masking.architectures import (
    ACCURATE_DECODER_FILE,
    BUNDLED_FILE,
    CROP_TO_FIELD,
    MAX_INTERVAL,
    shipped,
)
from stitch_inferencer_ros.masking.border import field_of
from stitch_inferencer_ros.masking.propagation import PropagatedModel
from stitch_inferencer_ros.runtime.devices import require
from stitch_inferencer_ros.runtime.model import ImageModel
from stitch_inferencer_ros.runtime.threads import thread_count
from stitch_inferencer_ros.runtime.weights import PORT_NETWORK, TOOL_NETWORK, find_weights

_ACCURATE_FACTORY: Final = "stitch_inferencer_ros.masking.accurate:build"
_PAPER_FILES: Final = {"tools": TOOL_NETWORK, "port": PORT_NETWORK}
# The authors' checkpoints hold bare weights, and state none of this.
_PAPER_INPUT: Final = {"input_size": (512, 512), "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class MaskNetwork:
    def __init__(self, part: str, config: MaskModelConfig, runtime: RuntimeConfig, live: bool = False) -> None:
        """`part` is `tools` or `port`."""
        try:
            model = _load(part, config, runtime)
            if model.classes > 2:
                raise InputError(
                    f"{config.model}: its output must have one score map, or two (background, {part}), "
                    f"not {model.classes}"
                )
        except InputError as error:
            raise InputError(f"mask.{part}.model: {error}") from None
        self.backend = model.backend
        self._crops = config.model == "accurate" or bool(model.metadata.get(CROP_TO_FIELD))
        interval = model.metadata.get(MAX_INTERVAL, 1) if config.propagate and model.backend.endswith("cpu") else 1
        self._model = model
        self._propagated = PropagatedModel(model, interval, live) if interval > 1 else None

    def start(self, image: Image, border: Mask) -> Callable[[], Mask]:
        """Returns a function that waits for the mask, which is non-zero on what the network finds."""
        seen = field_of(border) if self._crops else Rect.of(size_of(image))
        wait: Callable[[], Mask]
        if self._propagated:
            wait = partial(self._propagated.labels, image[seen.slices], border[seen.slices])
        else:
            wait = self._model.start_labels(image[seen.slices], seen.size)

        def finish() -> Mask:
            found = np.zeros(image.shape[:2], np.uint8)
            found[seen.slices] = wait()
            return found

        return finish


def _load(part: str, config: MaskModelConfig, runtime: RuntimeConfig) -> ImageModel:
    name = config.model
    if name == "bundled" and part == "tools":
        # `cuda` and `backend` may be meant for the user's other networks, so this one never insists on a GPU.
        device: Literal["cpu", "auto"] = "cpu" if runtime.device == "cpu" else "auto"
        # The other stages run beside it, and its second thread on two cores costs a third more for nothing.
        threads = runtime.threads or max(1, thread_count(runtime) // 2)
        name, runtime = str(shipped(BUNDLED_FILE)), RuntimeConfig(device=device, threads=threads)
    elif name == "accurate" and part == "tools":
        shipped(ACCURATE_DECODER_FILE)
        require("timm", "`accurate`")
        name = _ACCURATE_FACTORY
    elif name == "paper":
        name = str(find_weights(_PAPER_FILES[part]))
    if Path(name).name in _PAPER_FILES.values():
        config = config.model_copy(update={key: getattr(config, key) or v for key, v in _PAPER_INPUT.items()})
    return ImageModel(config.model_copy(update={"model": name}), runtime)
