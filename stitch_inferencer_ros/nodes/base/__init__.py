"""The node base class: lifecycle, parameters, diagnostics, workers, and links over DDS or within a process."""
