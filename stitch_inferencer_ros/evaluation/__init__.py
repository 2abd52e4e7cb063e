"""Compares a model with and without stitching: data set readers, metrics and the report."""
