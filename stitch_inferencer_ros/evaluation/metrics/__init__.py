"""The metrics. Each is computed from counts that are summed over frames."""
