# The live and the remembered tissue, as the left frame of one pair sees it.

std_msgs/Header header  # the left camera's

# As in this frame's Homography.
uint32 session
uint64 sequence

Pair pair
Depth[<=1] depth           # empty without a calibration, or if the frame is LOST
float32[] age_s            # for each of its cells: seconds since it was measured; 0 is live, infinity unknown
float64[16] camera_to_map  # row-major, in metres: into the left camera's axes at the start of the epoch; NaN if unknown
