"""Does stitching help? Data set readers, metrics and the report."""
