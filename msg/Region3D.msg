# A region's corners on the tissue.

# The values and their meanings are those of Region. It is LOST unless every corner has a place.
uint8 VISIBLE=0
uint8 OCCLUDED=1
uint8 OUT_OF_VIEW=2
uint8 LOST=3

uint32 id                      # the same as in the left eye's Regions
geometry_msgs/Point[] polygon  # metres, in the header's frame; the corners in the order given; empty if LOST
float64 sigma_m                # the standard error of its least certain corner; NaN if LOST
uint8 state
float64 unseen_s               # since any of it was last visible
float64 hidden_share           # of its area: under tools, or outside the scope's view
