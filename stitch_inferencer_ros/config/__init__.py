"""Typed, frozen, validated settings: the one source of ROS parameters, `--set` keys and their reference."""

from stitch_inferencer_ros.config.loading import load_config
from stitch_inferencer_ros.config.root import Config

__all__ = ["Config", "load_config"]
