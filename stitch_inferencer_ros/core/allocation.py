"""Surviving a failed allocation."""

import ctypes
import logging
import re
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

# OpenCV, ONNX Runtime and torch raise their general error types, so only the text tells.
_OUT_OF_MEMORY = re.compile("insufficient memory|out of memory|bad_alloc|(failed to|can't) allocate", re.IGNORECASE)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def retried(step: Callable[Arguments, Outcome], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Outcome:
    """Call `step`, and once more if it runs out of memory. It must leave a usable state wherever it fails."""
    try:
        return step(*args, **kwargs)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
    # Outside the handler, so that the first attempt's arrays have been freed.
    logging.getLogger(__name__).warning("an allocation failed, so the step is repeated")
    return step(*args, **kwargs)


def keep_freed_memory() -> None:
    """For a process of our own. Otherwise glibc hands each frame's buffers back, and every page faults again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 128 * 2**20)
        mallopt(mmap_threshold, 32 * 2**20)
