"""Where the robot held the camera at a frame's stamp: from tf2, a pose topic or a TUM file, live or recorded."""
