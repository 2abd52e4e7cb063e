"""Markers for tests that need hardware or software which CI lacks. `make gpu-check` picks its tests by them."""

import pytest

torch = pytest.importorskip("torch")

needs_cuda = pytest.mark.cuda
needs_tensorrt = pytest.mark.tensorrt
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
