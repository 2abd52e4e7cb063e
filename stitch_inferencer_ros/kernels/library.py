"""Loads the compiled kernels, and checks each array before they are given its address."""

import ctypes
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
from numpy.typing import DTypeLike

from stitch_inferencer_ros.core.arrays import Array

KERNELS = (
    *("align_patches", "blend", "blur_alike", "cell_confidence", "cell_flow", "compare", "cut_patches", "dense_flow"),
    *("distance_inside", "match_profiles", "nearest", "refine_homography", "relight", "sample_known", "seen_through"),
    *("semi_global", "show", "spread", "texture", "warp", "with_alpha"),
)


def _load() -> SimpleNamespace:
    """Finds every kernel now, so that a bad build fails on import and not in the middle of a video."""
    spec = find_spec("stitch_inferencer_ros._kernels")
    if spec is None:
        raise ImportError("the compiled kernels are missing: install the package with pip, or build it with colcon")
    try:
        compiled = ctypes.CDLL(spec.origin)
    except OSError as error:
        raise ImportError(f"the compiled kernels do not load: {error}") from error
    # Older Clangs export a function that has a clone for each processor only as NAME.ifunc.
    found = {name: getattr(compiled, name, None) or getattr(compiled, f"{name}.ifunc", None) for name in KERNELS}
    if missing := [name for name, kernel in found.items() if kernel is None]:
        raise ImportError(f"the compiled kernels in {spec.origin} lack {', '.join(missing)}")
    return SimpleNamespace(**found)


library = _load()


class _Plane(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("stride", ctypes.c_ssize_t),
        ("width", ctypes.c_int),
        ("height", ctypes.c_int),
    )


def output(array: Array, dtype: DTypeLike, shape: tuple[int, ...]) -> object:
    """A pointer to a `Plane` of an array, or of a rectangle in one."""
    if array.dtype != dtype or array.shape != shape or not _has_whole_rows(array):
        raise ValueError(f"a kernel needs rows of {np.dtype(dtype)} in {shape}, not {array.dtype} in {array.shape}")
    plane = _Plane(array.ctypes.data, array.strides[0], shape[1], shape[0])
    plane.array = array  # keeps a temporary alive
    return ctypes.byref(plane)


def given(array: Array, dtype: DTypeLike, shape: tuple[int, ...]) -> object:
    """The same for an array that is only read, and so may be copied."""
    return output(array if _has_whole_rows(array) else np.ascontiguousarray(array), dtype, shape)


def _has_whole_rows(array: Array) -> bool:
    return array.flags.c_contiguous or array[:1].flags.c_contiguous
