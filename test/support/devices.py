"""Markers for tests that need hardware or software which CI lacks."""

from importlib.util import find_spec

import pytest

torch = pytest.importorskip("torch")

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
needs_tensorrt = pytest.mark.skipif(
    not (torch.cuda.is_available() and find_spec("tensorrt")), reason="no TensorRT, or no GPU for it"
)
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
