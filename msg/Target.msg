# A tracked point or box, in frame pixels with pixel centres on integers.

# From the best to the worst.
uint8 VISIBLE=0      # seen in this frame
uint8 OCCLUDED=1     # in the scope's view but hidden; carried along by the tissue around it
uint8 OUT_OF_VIEW=2  # outside the scope's view, so x and y may lie outside the frame
uint8 LOST=3         # its place is unknown, and x and y are NaN

uint32 id         # never 0
float64 x         # the centre
float64 y
float64 width     # both 0 for a point
float64 height
uint8 state
float64 unseen_s  # since it was last visible
