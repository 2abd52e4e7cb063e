"""Step 5: run a segmenter or tracker on the ROI, and map its answer back to the frame."""
