"""The run folder: everything that an offline run leaves behind."""
