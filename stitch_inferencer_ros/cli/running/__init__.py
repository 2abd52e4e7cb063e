"""What the `run` command does once its options are read."""
