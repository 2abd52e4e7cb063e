"""Step 1: which pixels of a frame are not tissue."""
