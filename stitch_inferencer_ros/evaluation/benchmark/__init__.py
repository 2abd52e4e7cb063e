"""How fast is it? The workload, the figures, and the measurement without ROS."""
