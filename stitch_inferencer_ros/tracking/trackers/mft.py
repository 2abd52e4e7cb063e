"""MFT: dense flow, chained over several time gaps."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import torch

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.runtime.devices import torch_device
from stitch_inferencer_ros.runtime.loaded_model import refusing
from stitch_inferencer_ros.tracking.tracker import Tracker, Tracks
from stitch_inferencer_ros.tracking.trackers.upstream import as_tracks, import_upstream

REPOSITORY = "serycjon/MFT"
MAX_OCCLUSION = 0.5


class Mft(Tracker):
    def __init__(self, config: Config) -> None:
        if torch_device(config.runtime, "mft").type != "cuda":
            raise InputError("tracking.tracker: mft runs only on a CUDA GPU")
        load_config = import_upstream("MFT.config", config.tracking, REPOSITORY).load_config
        self._sample = import_upstream("MFT.point_tracking", config.tracking, REPOSITORY).convert_to_point_tracking
        folder = Path(config.tracking.folder).expanduser()
        with refusing("tracking.folder", "MFT cannot start"):
            with contextlib.chdir(folder):  # its configuration names files relative to the clone
                settings = load_config("configs/MFT_cfg.py")
            weights = config.tracking.weights or folder / settings.flow_config.model
            settings.flow_config.model = Path(weights).expanduser()
            self._mft = settings.tracker_class(settings)
        self._boxes: Sequence[Box] = ()

    def start(self, image: Image, boxes: Sequence[Box]) -> None:
        self._boxes = boxes
        self._mft.init(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))

    def update(self, image: Image) -> list[Tracks]:
        from_first = self._mft.track(cv2.cvtColor(image, cv2.COLOR_RGB2BGR)).result  # on the CPU
        queries = torch.tensor([(box.x, box.y) for box in self._boxes], dtype=torch.float32)
        centres, occlusion = self._sample(from_first, queries)
        return [as_tracks(self._boxes, centres.tolist(), (occlusion < MAX_OCCLUSION).tolist())]
