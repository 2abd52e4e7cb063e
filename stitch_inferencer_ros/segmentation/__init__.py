"""Runs a segmenter on the ROI, and maps its labels back to the frame."""
