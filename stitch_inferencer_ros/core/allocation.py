"""Telling a failed allocation, and sparing the allocator."""

import re

import numpy as np

_LARGEST_KEPT_BYTES = 31 * 2**20  # its thresholds follow no block of 32 MB or more

# OpenCV, ONNX Runtime and torch raise their general error types, so only the text tells.
_OUT_OF_MEMORY = re.compile("insufficient memory|out of memory|bad_alloc|(failed to|can't) allocate", re.IGNORECASE)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def keep_freed_memory() -> None:
    """glibc hands each frame's buffers back, and every page faults again, until a larger block has been freed."""
    np.empty(_LARGEST_KEPT_BYTES, np.uint8)
