"""Settings of the user's segmenter."""

from stitch_inferencer_ros.config.runtime import ModelConfig


class SegmentationConfig(ModelConfig):
    pass
