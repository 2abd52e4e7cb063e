"""The stereo rig, from a file or from the eyes' latest `camera_info`."""

from stitch_inferencer_ros.errors import InputError
from stitch_inferencer_ros.inference.stereo.calibration import read_calibration, rig_from_camera_info
from stitch_inferencer_ros.inference.stereo.rig import Rig
from stitch_inferencer_ros.media.messages import Message


class LiveCalibration:
    """`rig` is None while `problem` says why."""

    def __init__(self, file: str, topics: list[str]) -> None:
        self._source = " and ".join(topics)
        self._infos: list[Message | None] = [None, None]
        self.rig: Rig | None = None
        self.problem = ""
        self._read(file)

    @property
    def awaited(self) -> bool:
        """Whether the only problem so far is that a message has not come."""
        return self.problem.startswith(self._source) and None in self._infos

    def update(self, side: int, info: Message) -> None:
        earlier, self._infos[side] = self._infos[side], info
        if earlier is None or _numbers(earlier) != _numbers(info):  # most cameras repeat it with every frame
            self._read()

    def _read(self, file: str = "") -> None:
        left, right = self._infos
        try:
            self.rig = read_calibration(file) if file else rig_from_camera_info(left, right, self._source)
        except InputError as error:
            self.rig, self.problem = None, str(error)


def _numbers(info: Message) -> tuple[object, ...]:
    return info.width, info.height, info.distortion_model, *info.d, *info.k, *info.r, *info.p
