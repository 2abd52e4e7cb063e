"""Targets in 3D: calibration, pairing the eyes, finding right matches and triangulating."""
