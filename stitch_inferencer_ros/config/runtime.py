"""Settings that say where and how networks run."""

from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from stitch_inferencer_ros.config.section import Section


class RuntimeConfig(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where networks run. `auto` takes a GPU if the network's back end can use one."""
    backend: Literal["native", "tensorrt"] = "native"
    """`native` runs ONNX files in ONNX Runtime and the rest in torch. `tensorrt` builds an engine for each network."""
    half_precision: bool = True
    """Run torch and TensorRT networks in 16 bits on a GPU. Coordinates stay in 32 bits or more."""
    threads: int = Field(0, ge=0, le=256)
    """CPU threads for networks and outside trackers. With 0, one per core, up to eight; `bundled` takes half."""


class ModelConfig(Section):
    model: str = ""
    """An ONNX, torch export, TorchScript or smp file, or `module:factory`."""
    input_size: tuple[Annotated[int, Field(ge=1, le=8192)], ...] = ()
    """Width and height that images are resized to. Empty: what the model states, or else each image's own size."""
    mean: tuple[float, ...] = ()
    """Subtracted from the three channels, in 0-1 or in grey levels. Empty: what the model states, or else 0."""
    std: tuple[Annotated[float, Field(gt=0)], ...] = ()
    """The channels are then divided by this, in the same unit. Empty: what the model states, or else 1."""
    channel_order: Literal["auto", "rgb", "bgr"] = "auto"
    """The order of the model's channels, and of `mean` and `std`. `auto`: what the model states, or else RGB."""
    threshold: float | Literal["auto"] = "auto"
    """Cuts single or multi-label maps. `auto`: what the model states, or else 0 for logits, 0.5 for probabilities."""
    output: str = Field("", coerce_numbers_to_str=True)
    """Of several outputs, the name or tuple index of the scores. Empty: `out`, `logits`, or the first of the finest."""
    architecture: str = ""
    """The smp class of a bare checkpoint, such as `Unet`. The paper's networks are recognised without it."""
    encoder: str = ""
    """The smp encoder of a bare checkpoint, such as `resnet34`."""

    @field_validator("input_size", "mean", "std")
    @classmethod
    def _complete_or_empty(cls, values: tuple[float, ...], info: ValidationInfo) -> tuple[float, ...]:
        count, meaning = (2, "width and height") if info.field_name == "input_size" else (3, "one value per channel")
        if len(values) not in (0, count):
            raise ValueError(f"expected {meaning}")
        return values
