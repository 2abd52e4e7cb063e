"""CoTracker3's online model. It looks at windows of 16 images that advance by 8, so it answers in batches."""

from collections.abc import Sequence

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.runtime.devices import torch_device
from stitch_inferencer_ros.runtime.loaded_model import refusing
from stitch_inferencer_ros.tracking.tracker import Tracker, Tracks
from stitch_inferencer_ros.tracking.trackers.upstream import (
    as_batch,
    as_queries,
    as_tracks,
    import_upstream,
    weights_file,
)

WEIGHTS = "scaled_online.pth of huggingface.co/facebook/cotracker3"


class CoTracker3(Tracker):
    def __init__(self, config: Config) -> None:
        self._device = torch_device(config.runtime, "cotracker3")
        upstream = import_upstream("cotracker.predictor", config.tracking, "facebookresearch/co-tracker")
        weights = weights_file(config.tracking, WEIGHTS)
        with refusing(str(weights), f"is not {WEIGHTS}"):
            self._predictor = upstream.CoTrackerOnlinePredictor(checkpoint=str(weights)).to(self._device)
        self._boxes: Sequence[Box] = ()
        self._window: list[Image] = []
        self._unanswered = 0

    def start(self, image: Image, boxes: Sequence[Box]) -> None:
        self._boxes, self._window, self._unanswered = boxes, [image], 0
        video = as_batch(self._window, self._device)[None]
        self._predictor(video, is_first_step=True, queries=as_queries(boxes, self._device), add_support_grid=True)

    def update(self, image: Image) -> list[Tracks]:
        self._window.append(image)
        self._unanswered += 1
        if len(self._window) < 2 * self._predictor.step:
            return []
        answers = self._answer()
        del self._window[: self._predictor.step]
        return answers

    def flush(self) -> list[Tracks]:
        return self._answer() if self._unanswered else []

    def _answer(self) -> list[Tracks]:
        # Both results cover every image since `start`.
        centres, visible = self._predictor(as_batch(self._window, self._device)[None], add_support_grid=True)
        newest, self._unanswered = slice(-self._unanswered, None), 0
        per_image = zip(centres[0, newest].tolist(), visible[0, newest].tolist(), strict=True)
        return [as_tracks(self._boxes, *answer) for answer in per_image]
