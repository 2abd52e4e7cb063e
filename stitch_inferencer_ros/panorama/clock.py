"""Time as the frames tell it."""

_SMALLEST_STEP_S = 1e-4


class StreamClock:
    """Seconds since the first frame. They follow the stamps, and always advance, whatever the stamps do."""

    def __init__(self, frame_rate_hz: float) -> None:
        self._period_s = 1 / frame_rate_hz
        self._stamp_ns: int | None = None
        self._stamped_at_s = 0.0
        self.now_s = 0.0

    def advance(self, stamp_ns: int) -> bool:
        """Returns whether the stamps jumped back."""
        last_ns = self._stamp_ns
        if last_ns is not None and stamp_ns > last_ns:
            self.now_s = max(self._stamped_at_s + (stamp_ns - last_ns) / 1e9, self.now_s + _SMALLEST_STEP_S)
        elif last_ns is not None:
            self.now_s += self._period_s
        if stamp_ns != last_ns:
            self._stamp_ns, self._stamped_at_s = stamp_ns, self.now_s
        return last_ns is not None and stamp_ns < last_ns
