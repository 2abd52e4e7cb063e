"""A node's problems and counters, for its log and /diagnostics."""

import math
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.impl.rcutils_logger import RcutilsLogger

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.nodes.base.process_context import ProcessContext
from stitch_inferencer_ros.nodes.bringup.exit_status import FAULT

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

_EVENT_SHOWN_S = 5.0
_LOG_AGAIN_S = 60.0  # a condition that was cleared and comes back is logged again, but no sooner
_MAX_CAUSES_LOGGED = 200
_GPU_ERROR = re.compile(r"CUDA (runtime )?(error|failure)|(CUDNN|CUBLAS)_STATUS|cudaError|TensorRT failed", re.I)
_OUT_OF_MEMORY = re.compile(r"out of memory|ALLOC_FAILED", re.I)


class Problem(NamedTuple):
    level: bytes
    text: str
    until: float = math.inf


class Health:
    """Thread-safe. A cause is logged once; the diagnostics show it for as long as it lasts."""

    def __init__(self, logger: RcutilsLogger, process: ProcessContext) -> None:
        self.facts = {"device": "cpu"}
        self._logger = logger
        self._process = process
        self._counts = Counter(malformed=0, errors=0)
        self._problems: dict[str, Problem] = {}
        self._logged: dict[str, float] = {}
        self._lock = threading.Lock()

    def note_backends(self, backends: Mapping[str, str]) -> None:
        self.facts |= backends
        if any("cuda" in backend.lower() or "tensorrt" in backend.lower() for backend in backends.values()):
            self.facts["device"] = "cuda"

    def condition(self, subject: str, level: bytes, text: str) -> None:
        """A problem that lasts until it is cleared."""
        self._record(subject, Problem(level, text))

    def report(self, subject: str, level: bytes, effect: str, cause: str) -> None:
        """A condition while there is a `cause`."""
        if cause:
            self.condition(subject, level, f"{effect}: {cause}")
        else:
            self.clear(subject)

    def clear(self, subject: str) -> None:
        with self._lock:
            self._problems.pop(subject, None)

    def event(self, subject: str, level: bytes, text: str) -> None:
        """A problem that is over, and is shown for some seconds."""
        self._record(subject, Problem(level, text, time.monotonic() + _EVENT_SHOWN_S))

    @contextmanager
    def reading(self, topic: str) -> Iterator[None]:
        """Drops the message being read if it is malformed."""
        try:
            yield
        except InputError as error:
            self._count("malformed")
            self.event(topic, WARN, f"dropped a message on {topic}: {error}")

    def failure(self, task: str, error: BaseException) -> str:
        """Records an error that cost one frame or request, and describes it."""
        text = f"{task} failed: {type(error).__name__}: {' '.join(str(error).split())}"
        self._count("errors")
        self.event(task, ERROR, text)
        if _GPU_ERROR.search(text) and not _OUT_OF_MEMORY.search(text):
            self._logger.fatal("ending, as only a new process can use the GPU again after an error")
            self._process.end(FAULT)
        return text

    def summary(self) -> Problem:
        """The worst level, and every current reason with the worst first."""
        now = time.monotonic()
        with self._lock:
            current = sorted((p for p in self._problems.values() if p.until > now), reverse=True)
        return Problem(current[0].level, "; ".join(p.text for p in current)) if current else Problem(OK, "running")

    def values(self) -> dict[str, str]:
        with self._lock:
            return {name: str(count) for name, count in self._counts.items()} | self.facts

    def _count(self, name: str) -> None:
        with self._lock:
            self._counts[name] += 1

    def _record(self, subject: str, problem: Problem) -> None:
        cause = re.sub(r"\b\d+\b", "", problem.text)  # one cause, whichever sizes or times it mentions
        now = time.monotonic()
        with self._lock:
            if cause in self._logged:
                should_log = subject not in self._problems and now - self._logged[cause] > _LOG_AGAIN_S
            else:
                should_log = len(self._logged) < _MAX_CAUSES_LOGGED
            self._problems[subject] = problem
            if not should_log or self._process.stopping.is_set():
                return
            self._logged[cause] = now
        if problem.level == ERROR:
            self._logger.error(problem.text)
        else:
            self._logger.warning(problem.text)
