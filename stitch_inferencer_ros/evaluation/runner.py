"""Runs one trial on all arms side by side, so that the recording is read only once."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Final, TypeVar

from stitch_inferencer_ros.core.views import Status
from stitch_inferencer_ros.evaluation.gallery import Example, Gallery
from stitch_inferencer_ros.evaluation.health import frame_stats_of
from stitch_inferencer_ros.evaluation.journal import ArmResult, Entry, Journal
from stitch_inferencer_ros.evaluation.metrics.tally import Tally
from stitch_inferencer_ros.evaluation.pictures import as_jpeg_text
from stitch_inferencer_ros.evaluation.study import OWN, RAW, Arm, DatasetItem, ItemScore, Trial
from stitch_inferencer_ros.pipeline import Pipeline, Result

LEAD_IN_FRAMES: Final = 600  # a resumed run rebuilds its map from this many
_SAVE_EVERY_FRAMES: Final = 100
_PANORAMA_SIDE_PX: Final = 900

Item = TypeVar("Item")


class _ArmRun:
    """One arm's pipelines, one for each eye, and its scorers."""

    def __init__(self, arm: Arm, trial: Trial) -> None:
        self.pipelines = [Pipeline(arm.config, masks_given=trial.masks_given) for _ in trial.targets]
        for pipeline, boxes in zip(self.pipelines, trial.targets, strict=True):
            for box in boxes:
                pipeline.add_target(*box)
        self.scorers = trial.make_scorers()
        self._had_map = False

    def results(self, items: Iterator[DatasetItem]) -> Iterator[tuple[Result, ...]]:
        def of_eye(eye: int, copy: Iterator[DatasetItem]) -> Iterator[Result]:
            return self.pipelines[eye].stream(item.frames[eye] for item in copy)

        return zip(*itertools.starmap(of_eye, enumerate(_tee(items, len(self.pipelines)))), strict=True)

    def reset(self) -> None:
        self._had_map = False
        for pipeline in self.pipelines:
            pipeline.reset()

    def warm_up(self, item: DatasetItem) -> None:
        for pipeline, frame in zip(self.pipelines, item.frames, strict=True):
            if pipeline.config.stitch:
                self._had_map |= pipeline.process(frame).status is not Status.LOST

    def summarise(self, results: Sequence[Result], scores: Sequence[ItemScore]) -> ArmResult:
        frame_stats = frame_stats_of(results[0], had_map=self._had_map)
        self._had_map |= results[0].status is not Status.LOST
        tally = sum((score.tally for score in scores), Tally())
        return ArmResult(
            vitals=frame_stats,
            tally={name: row.tolist() for name, row in tally.rows.items()},
            points=next((score.points.tolist() for score in scores if score.points is not None), None),
        )


class TrialRun:
    def __init__(self, trial: Trial, arms: Sequence[Arm], journal: Journal) -> None:
        self._trial, self._journal = trial, journal
        self._arms = [_ArmRun(arm, trial) for arm in arms]
        self._gallery = Gallery()
        self._unsaved: list[Entry] = []
        self._panorama_pixels = 0
        self._resume_at = 0
        if any(trial.targets):  # a tracker's state is not saved, so it cannot resume
            journal.clear()
        for entry in journal:
            self._resume_at = entry.index + 1
            self._panorama_pixels = max(self._panorama_pixels, entry.panorama_pixels)
            for example in entry.examples:
                self._gallery.add(example)

    def run(self, items: Iterable[DatasetItem]) -> None:
        numbered, *copies = _tee(self._to_record(items), 1 + len(self._arms))
        streams = [arm.results(item for _, item in copy) for arm, copy in zip(self._arms, copies, strict=True)]
        index = self._resume_at
        try:
            for (index, item), *results in zip(numbered, *streams, strict=True):
                self._unsaved.append(self._entry(index, item, results))
                if (index + 1) % _SAVE_EVERY_FRAMES == 0:
                    self._add_panorama(self._unsaved[-1])
                    self._save()
            self._unsaved.append(Entry(index=index, backends=self._arms[OWN].pipelines[0].backends))
            self._add_panorama(self._unsaved[-1])
        finally:
            self._save()

    def _save(self) -> None:
        """Writes in batches, so that examples which the gallery has since dropped are never stored."""
        entries, self._unsaved = self._unsaved, []
        for entry in entries:
            entry.examples = list(filter(self._gallery.holds, entry.examples))
        self._journal.extend(entries)

    def _to_record(self, items: Iterable[DatasetItem]) -> Iterator[tuple[int, DatasetItem]]:
        """Handles cuts and warm-up frames, and yields the items to score.

        Both occur only in trials without targets, where no arm reads ahead, so resetting all arms here is safe.
        """
        for index, item in itertools.islice(enumerate(items), max(0, self._resume_at - LEAD_IN_FRAMES), None):
            only_warms = item.warm_up or index < self._resume_at
            for arm in self._arms:
                if item.after_cut:
                    arm.reset()
                if only_warms:
                    arm.warm_up(item)
            if not only_warms:
                yield index, item

    def _entry(self, index: int, item: DatasetItem, results: Sequence[Sequence[Result]]) -> Entry:
        arms = list(zip(self._arms, results, strict=True))
        scores = [[scorer.score(item, eyes) for scorer in arm.scorers] for arm, eyes in arms]
        answers = [arm.summarise(eyes, list(filter(None, own))) for (arm, eyes), own in zip(arms, scores, strict=True)]
        entry = Entry(index=index, answers=answers, rebuilt_map=index == self._resume_at > LEAD_IN_FRAMES)
        for scorer, raw, stitched in zip(self._arms[OWN].scorers, scores[RAW], scores[OWN], strict=True):
            if raw and stitched:
                name = item.frames[0].name
                example = Example(self._trial.name, index, name, scorer.measure, raw.quality, stitched.quality)
                if self._gallery.wants(example):
                    self._gallery.add(example)
                    pictures = (raw.draw(), stitched.draw(), results[OWN][0].view.roi)
                    entry.examples.append(replace(example, pictures=tuple(map(as_jpeg_text, pictures))))
        return entry

    def _add_panorama(self, entry: Entry) -> None:
        panorama = self._arms[OWN].pipelines[0].panorama()
        if panorama is not None and (pixels := int(panorama.any(axis=2).sum())) > self._panorama_pixels:
            self._panorama_pixels = entry.panorama_pixels = pixels
            entry.panorama = as_jpeg_text(panorama, _PANORAMA_SIDE_PX)


def _tee(items: Iterator[Item], count: int) -> list[Iterator[Item]]:
    """Like `itertools.tee`, which would hold on to frames in blocks of 57."""
    queues: list[deque[Item]] = [deque() for _ in range(count)]

    def copy(own: deque[Item]) -> Iterator[Item]:
        while True:
            if not own:
                for item in itertools.islice(items, 1):
                    for queue in queues:
                        queue.append(item)
            if not own:
                return
            yield own.popleft()

    return [copy(queue) for queue in queues]
