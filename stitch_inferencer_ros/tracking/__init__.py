"""Targets, and the trackers that follow them on the ROI."""
