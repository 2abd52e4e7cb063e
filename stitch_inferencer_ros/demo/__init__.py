"""The demo: the phantom through the live graph, or through the same stages without ROS."""
