"""The stereo rig, from a file or from the eyes' latest `camera_info`."""

import math
import threading
import time

from stitch_inferencer_ros.core.arrays import Size
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.messages import Message
from stitch_inferencer_ros.stereo.calibration import read_calibration, rig_from_camera_info
from stitch_inferencer_ros.stereo.rig import Rig

_PATIENCE_S = 1.0  # for the first camera_info, from the first pair


class LiveCalibration:
    """`rig` is None while `problem` says why. Any thread may use it."""

    def __init__(self, file: str, topics: list[str]) -> None:
        self.rig: Rig | None = None
        self.problem = ""
        self._file, self._topics = file, " and ".join(topics)
        self._infos: list[Message | None] = [None, None]
        self._sizes: tuple[Size, Size] | None = None
        self._first_pair_time = math.inf
        self._lock = threading.Lock()
        self._read()

    @property
    def failed(self) -> bool:
        """Whether there is a problem, other than a message that may still come."""
        awaited = not self._file and None in self._infos and time.monotonic() < self._first_pair_time + _PATIENCE_S
        return self.rig is None and not awaited

    def note_info(self, side: int, info: Message) -> None:
        with self._lock:
            earlier, self._infos[side] = self._infos[side], info
            if earlier is None or _numbers(earlier) != _numbers(info):  # most cameras repeat it with every frame
                self._read()

    def note_sizes(self, left: Size, right: Size) -> None:
        with self._lock:
            self._first_pair_time = min(self._first_pair_time, time.monotonic())
            if self._sizes != (left, right):
                self._sizes = left, right
                self._read()

    def _read(self) -> None:
        left, right = self._infos
        try:
            rig = read_calibration(self._file) if self._file else rig_from_camera_info(left, right, self._topics)
            if self._sizes:
                rig.check_sizes(*self._sizes)
        except InputError as error:
            self.rig, self.problem = None, str(error)
        else:
            self.rig, self.problem = rig, ""


def _numbers(info: Message) -> tuple[object, ...]:
    return info.width, info.height, info.distortion_model, *info.d, *info.k, *info.r, *info.p
