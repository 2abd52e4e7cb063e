"""How many CPU threads the libraries get. Left alone, each takes every core and spins on it while it waits."""

import cv2
from threadpoolctl import threadpool_limits

from stitch_inferencer_ros.config.runtime import RuntimeConfig

MAX_USEFUL_THREADS = 8


def thread_count(runtime: RuntimeConfig) -> int:
    return runtime.threads or min(cv2.getNumberOfCPUs(), MAX_USEFUL_THREADS)


def limit_threads(runtime: RuntimeConfig) -> None:
    """Call once per process. ONNX Runtime and torch are given `thread_count` when a network is loaded."""
    cv2.setNumThreads(thread_count(runtime))
    threadpool_limits(1, user_api="blas")  # our matrices are tiny, and idle BLAS threads spin
