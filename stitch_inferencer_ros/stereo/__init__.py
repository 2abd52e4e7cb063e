"""Targets in 3D: calibration, pairing the eyes, finding a partner and triangulating."""
