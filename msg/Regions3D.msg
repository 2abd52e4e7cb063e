# Every region in one stereo pair. Each message stands alone: a region that is not listed has been removed.

std_msgs/Header header  # the left frame's stamp, and the left camera's optical frame or the fixed frame

# As in the left eye's Regions.
uint32 session
uint32 epoch
uint64 sequence

bool stale  # pairs have stopped coming: the fields above are the last pair's, and every region is LOST

Region3D[] regions
