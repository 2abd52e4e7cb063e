"""Gives a pipeline the targets of a trial."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.core.views import View
from stitch_inferencer_ros.io.points import GivenTarget
from stitch_inferencer_ros.pipeline import Pipeline


def add_given(pipeline: Pipeline, targets: Iterable[GivenTarget]) -> None:
    """Before the first frame. Their ids count from 1."""
    for box, frame in targets:
        pipeline.add_target(*box, at_frame=frame or None)


class PassTargets:
    """Targets that last for one pass of the drawn tools."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._ids: list[int] = []

    def replace(self, targets: Mapping[int, Box], view: View) -> None:
        """By id, in the pixels of `view`."""
        while self._ids:
            self._pipeline.remove_target(self._ids.pop())
        for target_id, box in targets.items():
            with suppress(InputError):  # a lost frame takes no target, which is then scored as lost
                self._ids.append(self._pipeline.add_target(*box, target_id=target_id, view=view))
