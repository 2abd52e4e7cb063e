# A target on the tissue's surface. With stereo.track_both_eyes, it is triangulated from both eyes instead.

# The values and their meanings are those of Target. It is VISIBLE only if its depth is live too.
uint8 VISIBLE=0
uint8 OCCLUDED=1
uint8 OUT_OF_VIEW=2
uint8 LOST=3

uint32 id                      # the same as in the left eye's Targets
geometry_msgs/Point position   # metres, in the header's frame; NaN if LOST
float64 sigma_m                # the standard error of the position; grows while the target is hidden
uint8 state
float64 unseen_s               # since both eyes last saw it
float64 reprojection_error_px  # how far the pair's matches, or its own if triangulated, lie from their epipolar lines
