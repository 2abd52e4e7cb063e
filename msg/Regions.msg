# Every region in one frame, in the order in which they were added.
# Each message stands alone: a region that is not listed has been removed.

std_msgs/Header header  # the camera's

# As in this frame's Homography.
uint32 session
uint32 epoch
uint64 sequence

bool stale  # frames have stopped coming: the fields above are the last frame's, and every region is LOST

Region[] regions
