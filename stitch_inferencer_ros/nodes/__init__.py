"""The ROS 2 nodes: they convert messages and wire the stages together, and compute nothing."""
