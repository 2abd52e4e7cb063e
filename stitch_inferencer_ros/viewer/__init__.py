"""The page in the browser, and its server. It takes results, and knows nothing of ROS."""
