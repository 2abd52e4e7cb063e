"""Keeps test processes that run at the same time out of each other's ROS domain and off each other's cores."""

import atexit
import os
import socket

DOMAINS = range(30, 100)  # above the low ids that robots use
LOCK_PORT_BASE = 22_000


def reserve_ros_domain():
    """A domain that no other test process holds. The lock is a bound loopback port, so even a crash frees it."""
    lock = socket.socket()
    atexit.register(lock.close)
    for domain in DOMAINS:
        try:
            lock.bind(("127.0.0.1", LOCK_PORT_BASE + domain))
        except OSError:
            continue
        return domain
    raise RuntimeError("every ROS domain for tests is taken")


def take_share_of_cores():
    """Pins an xdist worker to its own cores. OpenCV, BLAS, torch and the nodes size their thread pools by that."""
    if "PYTEST_XDIST_WORKER" in os.environ and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        shares = min(int(os.environ["PYTEST_XDIST_WORKER_COUNT"]), len(cores))
        worker = int(os.environ["PYTEST_XDIST_WORKER"].removeprefix("gw"))
        os.sched_setaffinity(0, cores[worker % shares :: shares])
