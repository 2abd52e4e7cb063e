"""Settings of the masks."""

from typing import Literal

from stitch_inferencer_ros.config.runtime import ModelConfig
from stitch_inferencer_ros.config.section import Section


class ToolsConfig(ModelConfig):
    model: str = "bundled"
    """The tool network: `bundled`, `paper`, `none`, or a model of your own. Given masks take its place."""


class PortConfig(ModelConfig):
    model: str = "none"
    """The trocar port network: `paper`, `none`, or a model of your own. Given masks take its place."""


class MaskConfig(Section):
    border: Literal["robust", "threshold", "none"] = "robust"
    """Find the scope's circle and black bars by their edges, or fit an ellipse to the pixels with grey over 15."""
    static_file: str = ""
    """An image of the frame's size that is non-zero over burnt-in icons and text. These count as border."""
    tools: ToolsConfig = ToolsConfig()
    port: PortConfig = PortConfig()
