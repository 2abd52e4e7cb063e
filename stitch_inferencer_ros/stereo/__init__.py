"""From two eyes to metres: calibration, depth, the checks of the rig, the scope's pose, and targets in 3D."""
