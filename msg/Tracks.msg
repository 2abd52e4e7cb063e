# The targets, their sigmas and the regions of one frame, in one message.

Homography homography
Target[] targets
float64[] sigma_px  # in the targets' order
Region[] regions
