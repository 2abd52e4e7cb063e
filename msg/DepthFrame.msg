# A masked left frame, and what the right eye adds to it.

MaskedFrame frame
Pair[<=1] pair    # empty if no right frame is near its stamp
Depth[<=1] depth  # empty without a pair or a calibration
