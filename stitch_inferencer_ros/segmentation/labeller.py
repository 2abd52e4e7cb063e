"""Gives every frame its labels: the model's own answer, or what is remembered of its answers."""

import logging

import numpy as np

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Mask
from stitch_inferencer_ros.core.saved import Arrays, Saved, under
from stitch_inferencer_ros.core.views import Status, View
from stitch_inferencer_ros.segmentation.answers import Answer, ViewChooser, answer_on_roi
from stitch_inferencer_ros.segmentation.memory import LabelMemory
from stitch_inferencer_ros.segmentation.segmenter import Segmenter, labels_to_frame

_log = logging.getLogger(__name__)


class Labeller:
    """`label` does it all for one frame. Live, `ask` runs on a thread of its own, and the rest on another."""

    def __init__(self, config: Config, segmenter: Segmenter | None) -> None:
        """Without a `segmenter`, the answers come from outside."""
        self.segmenter, self.memory = segmenter, LabelMemory()
        self.remembers = config.remembers_labels
        self._names = list(segmenter.meanings if segmenter else config.segmentation.class_names)
        self._every, self._chooser = config.segmentation.every, ViewChooser()
        self._frames_unasked = 0

    def label(self, view: View) -> Mask:
        """For the frame that the memory has just followed."""
        return self.take(view, self.ask(view)) if self.is_due(view) else self.memory.in_frame(view)

    def is_due(self, view: View) -> bool:
        """Whether the model should see this frame. Ask once for each."""
        due = self._frames_unasked + 1 >= self._every or not self.memory.describes(view.placement)
        self._frames_unasked = 0 if due else self._frames_unasked + 1
        return due

    def ask(self, view: View, roi_labels: Mask | None = None) -> Answer | Mask:
        """An answer to remember, or else the frame's labels. `roi_labels` are those of a model outside."""
        fused = self.remembers and view.placement.status is not Status.LOST
        if roi_labels is not None:
            return answer_on_roi(view, roi_labels) if fused else labels_to_frame(roi_labels, view)
        assert self.segmenter
        return self._chooser.ask(self.segmenter, view) if fused else self.segmenter(view)

    def take(self, view: View, answer: Answer | Mask) -> Mask:
        """Learn what `ask` gave for this frame, and return the frame's labels."""
        if not isinstance(answer, Answer):
            return answer
        self.memory.learn(answer)
        return self.memory.in_frame(view) if self.memory.is_at(view.placement) else answer.in_frame(view)

    def export(self) -> Arrays:
        arrays = self.memory.export()
        return under("labels", arrays | {"class_names": np.array(self._names, str)}) if arrays else {}

    def saved_memory(self, saved: Saved) -> LabelMemory:
        """Empty if the map has no labels that this model could go on with."""
        part = saved.part("labels")
        names = part.arrays.get("labels/class_names", np.zeros(0)).ravel().tolist()
        if names and self._names and names != self._names:
            _log.warning("%s: its labels have other classes than this model's, so they are left out", saved.file)
        elif self.remembers:
            self._names = self._names or list(map(str, names))
            return LabelMemory.restored(part)
        return LabelMemory()
