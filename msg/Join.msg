# Two maps were found to show the same tissue, and the younger one has become a part of the older one.
# It is sent just before the Homography of the frame that joined them.

std_msgs/Header header  # that frame's
uint32 session
uint32 epoch            # of the younger map, which never returns
uint32 into_epoch       # of the older map

float64[9] map_to_map   # row-major: from the younger map's coordinates to the older one's
