"""Data set readers. Each module turns one kind of data into a `Study`."""
