"""Settings of the masks."""

from typing import Literal

from stitch_inferencer_ros.config.runtime import ModelConfig
from stitch_inferencer_ros.config.section import Section


class MaskModelConfig(ModelConfig):
    propagate: bool = True
    """Let `bundled`, or a model trained like it, skip frames to which optical flow can carry its last mask."""


class ToolsConfig(MaskModelConfig):
    model: str = "bundled"
    """The tool network: `bundled`, `accurate`, `paper`, `none`, or a model of your own. Given masks take its place."""


class PortConfig(MaskModelConfig):
    model: str = "none"
    """The trocar port network: `paper`, `none`, or a model of your own. Given masks take its place."""


class MaskConfig(Section):
    border: Literal["robust", "threshold", "none"] = "robust"
    """Find the scope's circle and black bars by their edges, or fit an ellipse to the pixels with grey over 15."""
    static_file: str = ""
    """An image of the frame's size that is non-zero over burnt-in icons and text. These count as border."""
    tools: ToolsConfig = ToolsConfig()
    port: PortConfig = PortConfig()
