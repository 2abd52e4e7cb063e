"""Reads the journals back, and groups their tallies for the confidence intervals."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

import numpy as np

from stitch_inferencer_ros.core.arrays import Array
from stitch_inferencer_ros.evaluation.gallery import Gallery
from stitch_inferencer_ros.evaluation.health import FRAME_STATS_DTYPE
from stitch_inferencer_ros.evaluation.journal import Journal
from stitch_inferencer_ros.evaluation.metrics.tally import Tally
from stitch_inferencer_ros.evaluation.study import Trial

_MAX_BLOCKS: Final = 10
_MIN_BLOCK_FRAMES: Final = 10


@dataclass
class TrialResults:
    """The lists have an item for each arm."""

    trial: Trial
    frame_stats: list[Array] = field(default_factory=list)
    tallies: dict[int, list[Tally]] = field(default_factory=dict)  # by the frame's index among the recorded ones
    last_points: list[list[tuple[float, float]] | None] = field(default_factory=list)
    panorama: str = ""
    rebuilt_map_at: list[int] = field(default_factory=list)
    backends: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Units:
    """The sequences or blocks of time that count as independent samples. Each has a tally for each arm."""

    tallies: dict[str, list[Tally]]
    block_frames: int = 0  # the length of a block; 0 if the units are sequences

    def of_arm(self, arm: int) -> list[Tally]:
        return [unit[arm] for unit in self.tallies.values()]


def read_results(trial: Trial, journal: Journal, gallery: Gallery) -> TrialResults:
    """Also adds the trial's examples to the gallery."""
    results = TrialResults(trial)
    frame_stats, count = bytearray(), 0  # packed, since a recording may have a million frames
    for entry in journal:
        results.panorama = entry.panorama or results.panorama
        results.backends |= entry.backends
        if entry.closes:
            break
        frame_stats += np.array([answer.vitals for answer in entry.answers], np.float32).tobytes()
        if entry.answers[0].tally:
            results.tallies[count] = [Tally(answer.tally) for answer in entry.answers]
        if entry.rebuilt_map:
            results.rebuilt_map_at.append(entry.index)
        results.last_points = [answer.points for answer in entry.answers]
        for example in entry.examples:
            gallery.add(example)
        count += 1
    results.frame_stats = list(np.frombuffer(frame_stats, FRAME_STATS_DTYPE).reshape(count, -1).T)
    return results


def units_of(trials: Sequence[TrialResults]) -> Units:
    """One unit per group of trials. A single trial's scored span is split into equal blocks of time."""
    members: dict[str, list[list[Tally]]] = defaultdict(list)
    block_frames = 0
    if len(trials) == 1 and (scored := trials[0].tallies):
        step = trials[0].trial.pass_frames
        first = min(scored) // step * step
        block_frames = max(_MIN_BLOCK_FRAMES, math.ceil((max(scored) + 1 - first) / _MAX_BLOCKS))
        block_frames = math.ceil(block_frames / step) * step
        for index, tallies in scored.items():
            start = index - (index - first) % block_frames
            members[f"frames {start} to {start + block_frames - 1}"].append(tallies)
    else:
        for results in filter(lambda results: results.tallies, trials):
            members[results.trial.group] += results.tallies.values()
    pooled = {name: [sum(arm, Tally()) for arm in zip(*rows, strict=True)] for name, rows in members.items()}
    return Units(pooled, block_frames)
