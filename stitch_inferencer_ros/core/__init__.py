"""The types that travel between stages, and the array, geometry and image helpers that they share."""
