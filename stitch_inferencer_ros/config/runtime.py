"""Settings that say where and how networks run."""

from typing import Literal

from stitch_inferencer_ros.config.section import Section


class RuntimeConfig(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where networks run. `auto` takes a GPU if the network's back end can use one."""


class ModelConfig(Section):
    model: str = ""
    """An ONNX, torch export, TorchScript or smp file, or `module:factory`."""
