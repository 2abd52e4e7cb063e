"""Targets and regions, and the trackers that follow them."""
