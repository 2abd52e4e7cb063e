"""Settings of stereo targets."""

from stitch_inferencer_ros.config.section import Section


class StereoConfig(Section):
    pass
