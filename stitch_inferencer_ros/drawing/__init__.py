"""Overlays: results drawn on frames, for people."""
