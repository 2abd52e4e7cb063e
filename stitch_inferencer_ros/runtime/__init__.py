"""Devices, weights, and running a network."""
