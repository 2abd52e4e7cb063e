# A camera frame, decoded and cropped, and what in it is not tissue.

# The values of the mask.
uint8 TISSUE=0
uint8 BORDER=85  # outside the scope's view, or under the user's static mask
uint8 PORT=170
uint8 TOOL=255

std_msgs/Header header   # the camera's
uint32 session           # random per start of the mask node; the sequence begins again when it changes
uint64 sequence          # identifies the frame, as stamps may be zero or repeat; a gap means dropped frames

sensor_msgs/Image image  # rgb8
sensor_msgs/Image mask   # mono8, the size of the image
