# A View, and how the tissue moved since the frame before it.

View view

# A grid of cells that covers the frame, row by row. It is empty if the frame was not followed from the one before.
uint32 rows
uint32 columns
float32[] flow              # x and y for each cell: from its centre to where its tissue was in the frame before
float32[] confidence        # for each cell, from 0 to 1
float64[9] previous_to_map  # row-major: the frame_to_map of the frame before
