"""What can be evaluated on. Each module turns one kind of data into a `Study`."""
