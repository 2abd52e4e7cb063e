# The right frame that was paired with a left one, and the calibration of the two.

std_msgs/Header right_header
string problem  # why there is no calibration; if it is not empty, the fields below mean nothing

# A point p in the left camera's axes is rotation * p + translation_m in the right one's.
Camera left
Camera right
float64[9] rotation  # row-major
float64[3] translation_m
