"""Counts, rates and times of one stream of frames."""

import threading
import time
from collections import Counter, defaultdict, deque
from typing import Literal, TypeAlias

import numpy as np

Event: TypeAlias = Literal["received", "processed", "dropped"]

_RATE_NAMES = {"received": "input_hz", "processed": "output_hz", "dropped": "dropped_hz"}
_RATE_WINDOW_S = 2.0
_TIMES_KEPT = 300
_PERCENTILES = (50, 95, 99)


class Meter:
    """`count` and `time` are thread-safe; call `read` from one thread."""

    def __init__(self) -> None:
        self.last_received = time.monotonic()
        self._totals = Counter(dict.fromkeys(_RATE_NAMES, 0))
        self._readings = deque([(self.last_received, self._totals.copy())])
        self._times_s: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_TIMES_KEPT))
        self._lock = threading.Lock()

    def count(self, event: Event, times: int = 1) -> None:
        with self._lock:
            self._totals[event] += times
        if event == "received":
            self.last_received = time.monotonic()

    def time(self, name: str, duration_s: float) -> None:
        with self._lock:
            self._times_s[name].append(duration_s)

    def read(self) -> dict[str, float]:
        """Totals since the start, rates over the last seconds, and percentiles over the last frames."""
        now = time.monotonic()
        with self._lock:
            totals = self._totals.copy()
            times_s = {name: list(durations) for name, durations in self._times_s.items()}
        while len(self._readings) > 1 and now - self._readings[1][0] >= _RATE_WINDOW_S:
            self._readings.popleft()
        then, earlier = self._readings[0]
        self._readings.append((now, totals))

        values: dict[str, float] = dict(totals)
        for event, name in _RATE_NAMES.items():
            values[name] = round((totals[event] - earlier[event]) / (now - then), 1)
        for name, durations_s in times_s.items():
            for rank, duration_s in zip(_PERCENTILES, np.percentile(durations_s, _PERCENTILES), strict=True):
                values[f"{name}_p{rank}_ms"] = round(1000 * float(duration_s), 2)
        return values
