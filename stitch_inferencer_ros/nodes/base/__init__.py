"""The one node base: lifecycle, parameters, diagnostics, workers, and links over DDS or within a process."""
