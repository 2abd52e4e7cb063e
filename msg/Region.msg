# A polygon that deforms with its tissue, in frame pixels with pixel centres on integers.

# The values are those of Target.
uint8 VISIBLE=0      # some of it is seen in this frame
uint8 OCCLUDED=1     # some of it is in the scope's view, but none is seen
uint8 OUT_OF_VIEW=2  # all of it is outside the scope's view
uint8 LOST=3         # its place is unknown, and the polygon is empty

uint32 id                      # never 0; regions and targets are numbered apart
geometry_msgs/Point[] polygon  # the corners in the order given; z is 0
uint8 state
float64 unseen_s               # since any of it was last visible
float64 hidden_share           # of its area: under tools, or outside the scope's view
