"""Settings that only the ROS nodes read."""

from stitch_inferencer_ros.config.section import Section


class NodeConfig(Section):
    pass
