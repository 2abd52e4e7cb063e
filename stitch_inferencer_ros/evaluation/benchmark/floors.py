"""How long each stage would take on this machine if it only read its input and wrote its output, once."""

import timeit
from collections.abc import Iterable

import numpy as np

from stitch_inferencer_ros.evaluation.benchmark.workload import Workload

_RGB, _MASK, _RGBA, _FLOAT = 3, 1, 4, 4
# Bytes for each pixel of a frame: those read, and those written.
_TOUCHED = {
    "mask": (_RGB, _MASK),
    "depth": (2 * _RGB + _MASK, 0),
    "stitch": (_RGB + _MASK, 2 * _RGB + _RGBA),  # the ROI, the tool-free frame and the memory
    "segment": (_RGB, _MASK),
    "track": (_RGB + _MASK, 0),
    "3D outputs": (0, _FLOAT),
}


def floors_ms(workload: Workload, stages: Iterable[str]) -> dict[str, float]:
    pixels = workload.size[0] * workload.size[1]
    source, target = np.ones((2, _RGBA * pixels), np.uint8)
    copy_ms = 1000 * min(timeit.repeat(lambda: np.copyto(target, source), number=1, repeat=20))
    return {stage: copy_ms * sum(_TOUCHED[stage]) / (2 * _RGBA) for stage in stages if stage in _TOUCHED}
