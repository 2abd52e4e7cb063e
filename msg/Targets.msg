# Every target in one frame, in the order in which they were added.
# Each message stands alone: a target that is not listed has been removed.

std_msgs/Header header  # the camera's

# As in this frame's Homography.
uint32 session
uint32 epoch
uint64 sequence
uint64 frame_sequence
float64 time_s
uint32 frame_width
uint32 frame_height

bool stale  # frames have stopped coming: the fields above are the last frame's, and every target is LOST

Target[] targets
