"""Programs that use the graph."""
