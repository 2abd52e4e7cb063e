# The tissue's depth in one left frame, on a grid of cells that covers the frame, row by row.

Camera camera        # the left one
uint32 rows
uint32 columns
float32[] z_m        # along the camera's z axis; NaN where unknown
float32[] sigma_m    # the standard error of each depth
float64 off_line_px  # how far the right eye's matches lie from their epipolar lines
string fault         # what is wrong with the rig, if anything; no depth is known then
