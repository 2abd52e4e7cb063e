"""Loads the network that a mask setting names."""

from pathlib import Path
from typing import Final

from stitch_inferencer_ros.config.runtime import ModelConfig, RuntimeConfig
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.runtime.model import ImageModel
from stitch_inferencer_ros.runtime.weights import PORT_NETWORK, TOOL_NETWORK, find_weights

BUNDLED_FILE: Final = Path(__file__).with_name("tools.onnx")

_PAPER_FILES: Final = {"tools": TOOL_NETWORK, "port": PORT_NETWORK}
# The authors' checkpoints hold bare weights, and state none of this.
_PAPER_INPUT: Final = {"input_size": (512, 512), "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


def load_network(part: str, config: ModelConfig, runtime: RuntimeConfig) -> ImageModel | None:
    """`part` is `tools` or `port`."""
    if config.model in ("none", ""):
        return None
    try:
        if config.model == "bundled" and part == "tools":
            return _bundled(config, runtime)
        if config.model == "paper":
            config = config.model_copy(update={"model": str(find_weights(_PAPER_FILES[part]))})
        if Path(config.model).name in _PAPER_FILES.values():
            config = config.model_copy(update={key: getattr(config, key) or v for key, v in _PAPER_INPUT.items()})
        model = ImageModel(config, runtime)
        if model.classes > 2:
            raise InputError(
                f"{config.model}: its output must have one score map, or two (background, {part}), not {model.classes}"
            )
    except InputError as error:
        raise InputError(f"mask.{part}.model: {error}") from None
    return model


def _bundled(config: ModelConfig, runtime: RuntimeConfig) -> ImageModel:
    if not BUNDLED_FILE.is_file():
        raise InputError(f"this installation leaves out {BUNDLED_FILE}: name a model of your own, or give tool masks")
    # Its 8-bit arithmetic is made for CPUs, and `device` and `backend` must stay free for the user's other networks.
    on_cpu = RuntimeConfig(device="cpu", threads=runtime.threads)
    return ImageModel(config.model_copy(update={"model": str(BUNDLED_FILE)}), on_cpu)
