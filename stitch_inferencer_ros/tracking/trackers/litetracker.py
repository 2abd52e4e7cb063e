"""LiteTracker: CoTracker3's weights, one image at a time."""

from collections.abc import Sequence

import torch

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.runtime.devices import torch_device
from stitch_inferencer_ros.runtime.loaded_model import refusing
from stitch_inferencer_ros.tracking.tracker import Tracker, Tracks
from stitch_inferencer_ros.tracking.trackers.cotracker3 import WEIGHTS
from stitch_inferencer_ros.tracking.trackers.upstream import (
    as_batch,
    as_queries,
    as_tracks,
    import_upstream,
    weights_file,
)


class LiteTracker(Tracker):
    def __init__(self, config: Config) -> None:
        self._device = torch_device(config.runtime, "litetracker")
        upstream = import_upstream("src.lite_tracker", config.tracking, "ImFusionGmbH/lite-tracker")
        weights = weights_file(config.tracking, WEIGHTS)
        self._model = upstream.LiteTracker().to(self._device).eval()
        with refusing(str(weights), f"is not {WEIGHTS}"):
            checkpoint = torch.load(weights, map_location="cpu", weights_only=True)
            self._model.load_state_dict(checkpoint.get("model", checkpoint))
        self._boxes: Sequence[Box] = ()
        # Its authors run it under bfloat16 autocast on GPUs that have that type, and in float32 elsewhere.
        self._autocast = (
            self._device.type == "cuda" and config.runtime.half_precision and torch.cuda.is_bf16_supported()
        )

    def start(self, image: Image, boxes: Sequence[Box]) -> None:
        self._boxes = boxes
        self._model.reset()
        self.update(image)  # the first call only takes the queries' features

    @torch.no_grad()
    def update(self, image: Image) -> list[Tracks]:
        batch, queries = as_batch([image], self._device), as_queries(self._boxes, self._device)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._autocast):
            centres, visible, _ = self._model(batch, queries)
        return [as_tracks(self._boxes, centres[0, 0].tolist(), visible[0, 0].tolist())]
