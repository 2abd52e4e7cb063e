# All that a model needs for one frame.

std_msgs/Header header  # the camera's
Homography homography

sensor_msgs/Image roi   # rgb8: live and remembered tissue, black where nothing is known
sensor_msgs/Image age   # 32FC1, the ROI's extent at a size that may be reduced: seconds unseen, 0 live, infinity unknown
sensor_msgs/Image mask  # mono8, the size of the frame, with the values of MaskedFrame
