"""The targets: their ids, their states, and how long each has gone unseen."""

import itertools
import logging
import math
from dataclasses import replace

import numpy as np

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.allocation import retried
from stitch_inferencer_ros.core.arrays import Size, about_equal
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import BORDER, TISSUE
from stitch_inferencer_ros.core.saved import Arrays
from stitch_inferencer_ros.core.targets import Box, FrameTargets, Target, TargetState
from stitch_inferencer_ros.core.views import Join, Status, View
from stitch_inferencer_ros.tracking.map_tracker import MapTracker, Observation, Observations, Scene
from stitch_inferencer_ros.tracking.records import Record, SavedTargets
from stitch_inferencer_ros.tracking.stabilised_tracker import StabilisedTracker
from stitch_inferencer_ros.tracking.tissue_tracker import TissueTracker
from stitch_inferencer_ros.tracking.trackers import load_tracker

_STABILISED_MARGIN = 0.25

logger = logging.getLogger(__name__)


def check_box(box: Box, frame_size: Size | None) -> None:
    """Refuse a target that cannot be tracked."""
    name = f"the target at ({box.x:g}, {box.y:g})"
    if not np.isfinite(box).all():
        raise InputError(f"{name} has a position or size that is not finite (NaN or infinity)")
    if min(box.width, box.height) < 0:
        raise InputError(f"{name} has a negative size")
    if frame_size and not _in_frame(box, frame_size):
        raise InputError(f"{name} is outside the frame of {frame_size[0]} x {frame_size[1]}")
    if frame_size and (box.width > frame_size[0] or box.height > frame_size[1]):
        raise InputError(f"{name} is larger than the frame of {frame_size[0]} x {frame_size[1]}")


class TargetManager:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._tracker = _tracker_for(config)
        self._records: dict[int, Record] = {}
        self._used_ids: set[int] = set()
        self._joins: dict[int, Join] = {}  # by the epoch that each ended
        self._latest: View | None = None
        self._awaits_first_frame = True

    @property
    def backends(self) -> dict[str, str]:
        return {"tracker": self._tracker.backend} if self._used_ids else {}

    def add(self, box: Box, view: View | None = None, target_id: int = 0) -> int:
        """`box` is in the pixels of `view`: by default the latest, or the first to show tissue. Returns the id."""
        view = view or self._latest
        check_box(box, view.placement.frame_size if view else None)
        if target_id in self._used_ids or target_id < 0:
            raise InputError(f"id {target_id} is negative or has been used, and ids are never reused")
        if len(self._records) >= (most := self._config.tracking.max_targets):
            raise InputError(f"there are {most} targets already (tracking.max_targets)")
        if view is None and not self._awaits_first_frame:
            raise InputError("no frame has come since the map was lost")
        if view and self._is_lost(view):
            raise InputError("that frame is lost: it has no place on the map")
        if view and self._latest and not self._on_one_map(view, self._latest):
            raise InputError("that frame is too old: it belongs to an earlier epoch")

        target_id = target_id or next(i for i in itertools.count(1) if i not in self._used_ids)
        record = Record(box, waiting=view is None)
        if view:
            self._follow(target_id, record, view)
        self._used_ids.add(target_id)
        self._records[target_id] = record
        return target_id

    def remove(self, target_id: int) -> None:
        if target_id not in self._records:
            raise InputError(f"there is no target with id {target_id}")
        if self._records.pop(target_id).followed:
            self._tracker.remove(target_id)

    def clear(self) -> None:
        for target_id in list(self._records):
            self.remove(target_id)

    def lose_all(self) -> None:
        """Mark every target as lost for good, because the maps are gone."""
        self._set_aside()
        for record in self._records.values():
            record.bookmark = None
        self._joins, self._latest = {}, None

    def note_join(self, join: Join) -> None:
        """For views that do not carry their join. It may come before or after the view of its frame."""
        if join.into_epoch < join.epoch:
            self._joins[join.epoch] = join

    def export(self) -> Arrays:
        """The targets as plain arrays, for a saved map."""
        records = {
            target_id: replace(record, bookmark=self._tracker.bookmark(target_id)) if record.followed else record
            for target_id, record in self._records.items()
        }
        return SavedTargets({i: self._joined(record) for i, record in records.items()}, self._used_ids).arrays()

    def restore(self, saved: SavedTargets) -> None:
        """Take the targets of a saved map. They are `lost` until that map has been recognised."""
        self._records, self._used_ids = saved

    def update(self, view: View) -> list[FrameTargets]:
        """The frames whose targets are now known: this one, unless the tracker works in batches."""
        answers = []
        if view.placement.join:
            self.note_join(view.placement.join)
        if self._latest and not self._on_one_map(view, self._latest):
            answers = self.flush()
            self._set_aside()
        if self._config.stitch and not self._is_lost(view):
            self._resume_on(view)
        started = self._start_waiting(view)
        self._awaits_first_frame, self._latest = False, view
        if self._is_lost(view):
            return [*answers, *self.flush(), self._targets(Observations(view, {}))]
        if started and len(started) == sum(record.followed for record in self._records.values()):
            return [*answers, self._targets(Observations(view, started))]  # they are where they were given
        return answers + [self._targets(found) for found in retried(self._tracker.update, self._scene(view))]

    def flush(self) -> list[FrameTargets]:
        return [self._targets(observations) for observations in self._tracker.flush()]

    def _set_aside(self) -> None:
        """Stop following the targets, since their map is no longer in use. It may return."""
        for target_id, record in self._records.items():
            if record.followed:
                record.followed, record.bookmark = False, self._tracker.bookmark(target_id)
                self._tracker.remove(target_id)

    def _resume_on(self, view: View) -> None:
        """Take up the targets of this view's map, and of those that were joined to it."""
        epoch = view.placement.epoch
        for target_id, record in self._records.items():
            joined = self._joined(record, until_epoch=epoch)
            if joined.bookmark and joined.epoch == epoch:
                retried(self._tracker.resume, target_id, joined.bookmark, self._scene(view))
                record.followed, record.epoch, record.bookmark = True, epoch, None

    def _joined(self, record: Record, until_epoch: int | None = None) -> Record:
        """A bookmarked target on the map that its own has become a part of."""
        while record.bookmark and record.epoch != until_epoch and (join := self._joins.get(record.epoch)):
            bookmark = record.bookmark._replace(plane_to_map=join.map_to_map @ record.bookmark.plane_to_map)
            record = replace(record, epoch=join.into_epoch, bookmark=bookmark)
        return record

    def _start_waiting(self, view: View) -> dict[int, Observation]:
        """Start the targets that were given before any frame, if this one shows tissue."""
        waiting = {target_id: record for target_id, record in self._records.items() if record.waiting}
        if view.placement.status is Status.LOST:
            if waiting and self._awaits_first_frame:
                logger.warning("the first frame shows no tissue, so the targets start in the first one that does")
            return {}
        for target_id, record in waiting.items():
            try:
                check_box(record.box, view.placement.frame_size)
                self._follow(target_id, record, view)
            except InputError as error:
                logger.warning("target %d is lost: %s", target_id, error)
            record.waiting = False
        return {target_id: Observation(record.box, True) for target_id, record in waiting.items() if record.followed}

    def _follow(self, target_id: int, record: Record, view: View) -> None:
        retried(self._tracker.add, target_id, record.box, self._scene(view))
        record.followed, record.seen_s, record.epoch = True, view.placement.time_s, view.placement.epoch

    def _targets(self, observations: Observations) -> FrameTargets:
        placement, targets = observations.view.placement, []
        for target_id, record in self._records.items():
            observation = observations.by_id.get(target_id) if record.followed else None
            if observation and not all(map(math.isfinite, observation.box)):
                observation = None
            state = _state(observation, observations.view)
            if state is TargetState.VISIBLE:
                record.seen_s = placement.time_s
            x, y, *size = observation.box if observation else (math.nan, math.nan, *record.box[2:])
            width, height = record.box[2:] if self._config.tracking.fixed_box_size else size
            unseen_s = max(0.0, placement.time_s - record.seen_s)
            targets.append(Target(target_id, float(x), float(y), float(width), float(height), state, unseen_s))
        return FrameTargets(placement.sequence, placement.epoch, tuple(targets))

    # Without stitching, targets are tracked in frame coordinates, so losing the map does not affect them.

    def _scene(self, view: View) -> Scene:
        return Scene(view, view.placement.frame_to_map if self._config.stitch else np.eye(3))

    def _is_lost(self, view: View) -> bool:
        return self._config.stitch and view.placement.status is Status.LOST

    def _on_one_map(self, one: View, other: View) -> bool:
        if self._config.stitch:
            return one.placement.epoch == other.placement.epoch
        return about_equal(one.placement.frame_size, other.placement.frame_size)


def _tracker_for(config: Config) -> MapTracker:
    if config.tracking.tracker == "tissue":
        return TissueTracker()
    return StabilisedTracker(load_tracker(config), config.tracking.tracker, _STABILISED_MARGIN if config.stitch else 0)


def _state(observation: Observation | None, view: View) -> TargetState:
    if observation is None:
        return TargetState.LOST
    if not _in_frame(observation.box, view.placement.frame_size):
        return TargetState.OUT_OF_VIEW
    shown = view.mask[int(observation.box.y + 0.5), int(observation.box.x + 0.5)]
    if shown == BORDER:
        return TargetState.OUT_OF_VIEW
    return TargetState.VISIBLE if shown == TISSUE and observation.recognised else TargetState.OCCLUDED


def _in_frame(box: Box, size: Size) -> bool:
    return -0.5 <= box.x < size[0] - 0.5 and -0.5 <= box.y < size[1] - 0.5
