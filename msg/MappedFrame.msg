# All that the second stage gives the third.
# Internal: it passes between our own nodes, and may change.

View view  # its ROI is empty while nobody takes it
float64 sigma_px  # the standard error of its place against the map's first frame, in its own pixels

Join[<=1] join            # if this frame joined two maps
uint32[] joined_epochs    # of the maps that this one has taken in,
float64[] joined_to_map   # and for each a row-major homography

# How the tissue moved since an earlier frame, on a grid of cells that covers this one.
sensor_msgs/Image[<=3] motion  # 32FC1: the flow's x and y, and its confidence; empty if the frame was not followed
int64 previous_sequence
float64[9] previous_to_map     # row-major

# The frame in all the tissue around it, for a segmenter whose labels are remembered.
sensor_msgs/Image[<=1] wide  # rgb8
float64[9] frame_to_wide     # row-major

sensor_msgs/Image[<=1] medium  # rgb8: the tool-free frame, reduced, with no live tissue faded out

# In stereo.
Pairing[<=1] pairing
Surface[<=1] surface
RobotPose[<=1] robot_pose
sensor_msgs/PointCloud2[<=1] cloud  # the whole surface in the fixed frame, when surface/points is due
sensor_msgs/Image[<=1] cloud_on_map # 32FC1, with a row of x and y for each of its points
