# How far each target of one Targets message may be from its true place.

std_msgs/Header header  # as in that message
uint32 session
uint64 sequence
bool stale

uint32[] ids        # in that message's order
float64[] sigma_px  # the standard error of each position; grows while it is hidden or doubtful; NaN if LOST
