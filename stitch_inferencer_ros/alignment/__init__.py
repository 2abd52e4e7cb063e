"""Step 2: where a frame lies, relative to frames seen before."""
