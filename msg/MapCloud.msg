# The whole remembered surface, in the left camera's axes at the start of the epoch.

float64[16] camera_to_map      # as in the Surface of the frame whose header the cloud has
sensor_msgs/PointCloud2 cloud  # x, y, z, rgb, normal_x, normal_y, normal_z and age_s
