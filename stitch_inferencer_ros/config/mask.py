"""Settings of the masks."""

from stitch_inferencer_ros.config.section import Section


class MaskConfig(Section):
    pass
