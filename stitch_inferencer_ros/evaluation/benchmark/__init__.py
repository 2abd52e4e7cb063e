"""The speed benchmark: its workload, its figures, and the measurement without ROS."""
