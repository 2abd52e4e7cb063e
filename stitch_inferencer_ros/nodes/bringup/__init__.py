"""Which nodes start, and how. Nothing here needs rclpy."""
