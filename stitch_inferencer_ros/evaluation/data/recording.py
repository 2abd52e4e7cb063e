"""The user's own bag, video or folder, with labels on some frames or on none."""

import json
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stitch_inferencer_ros.arrays import Mask, Points
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.errors import InputError
from stitch_inferencer_ros.evaluation.data.labelling import (
    check_classes,
    check_size,
    load_segmenter,
    tool_class_indices,
)
from stitch_inferencer_ros.evaluation.judges import LabelJudge, PointJudge
from stitch_inferencer_ros.evaluation.metrics.dice import dice_scores
from stitch_inferencer_ros.evaluation.metrics.points import POINT_SCORES
from stitch_inferencer_ros.evaluation.metrics.tally import Score
from stitch_inferencer_ros.evaluation.study import Judge, Shot, Study, Trial
from stitch_inferencer_ros.frames import Frame
from stitch_inferencer_ros.media.image_folder import ImageFolder
from stitch_inferencer_ros.media.images import list_images, read_labels
from stitch_inferencer_ros.media.naming import naming
from stitch_inferencer_ros.media.points import read_points
from stitch_inferencer_ros.media.sources import Source, open_source

_log = logging.getLogger(__name__)


class _LabelFolder:
    """A PNG of class indices, a JSON list of points, or both, for each labelled frame."""

    def __init__(self, folder: Path, source: Source) -> None:
        self.folder = folder
        self.images = {path.stem: path for path in list_images(folder) if path.suffix.lower() == ".png"}
        visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
        self.points = {path.stem: path for path in visible if path.suffix.lower() == ".json"}
        self.files = [*self.images.values(), *self.points.values()]
        if not self.files:
            raise InputError(f"{folder}: the folder has no labels: PNG or JSON files, named as their frames are")

        # `run --save frames` numbers even those frames that had names of their own.
        names = {path.stem for path in list_images(source.path)} if isinstance(source.recording, ImageFolder) else set()
        self._by_name = any(file.stem in names for file in self.files)
        for file in self.files:
            if not (file.stem in names if self._by_name else file.stem.isdecimal() and len(file.stem) == 6):
                raise InputError(f"{file}: no frame has this stem; `run --save frames` shows the frames' names")

    def stem_of(self, frame: Frame, index: int) -> str:
        return frame.name if self._by_name else f"{index:06d}"

    def check_all_met(self, stems: set[str]) -> None:
        unmet = [file for file in self.files if file.stem not in stems]
        if len(unmet) == len(self.files):
            raise InputError(f"{unmet[0]}: this label, like all the others, is of no frame that was read")
        if unmet:
            _log.warning(
                "%s and %d more: not scored, since no frame that was read has its stem", unmet[0], len(unmet) - 1
            )


@dataclass(frozen=True)
class _Labelled:
    source: Source
    labels: _LabelFolder
    judge: LabelJudge | None
    target_count: int

    def shots(self) -> Iterator[Shot]:
        met = set()
        for index, frame in enumerate(self.source):
            stem = self.labels.stem_of(frame, index)
            image_file, points_file = self.labels.images.get(stem), self.labels.points.get(stem)
            if image_file or points_file:
                met.add(stem)
            yield Shot(
                (frame,),
                labels=self._read_classes(image_file, frame) if image_file else None,
                # The first frame's points are given, not tracked.
                points=_read_true_points(points_file, self.target_count) if points_file and index else None,
            )
        self.labels.check_all_met(met)

    def _read_classes(self, file: Path, frame: Frame) -> Mask:
        assert self.judge
        labels = read_labels(file)
        check_size(file, labels, frame.image)
        check_classes(file, labels, self.judge.segmenter, self.judge.tool_classes)
        return labels


def open_recording_study(
    path: Path,
    config: Config,
    *,
    topic: str = "",
    masks: Path | None = None,
    labels: Path | None = None,
    points: Path | None = None,
    tool_classes: Sequence[str] = (),
) -> Study:
    source = open_source(path, config, topic, masks)
    targets = read_points(points) if points else []
    folder = _LabelFolder(labels, source) if labels else None
    scores: list[Score] = []
    notes = []
    label_judge = None
    if folder and folder.images:
        segmenter = load_segmenter(config, folder.folder)
        label_judge = LabelJudge(segmenter, tool_class_indices(tool_classes, segmenter.class_names))
        scores += dice_scores(segmenter.class_names)
        notes.append(
            f"Pixels labelled as {', '.join(tool_classes)} are tools, and are ignored in every arm."
            if tool_classes
            else "No --tool-classes are named. If the labels have any, they count against stitching, which hides tools."
        )
    if folder and folder.points:
        if not targets:
            raise InputError(
                f"{folder.folder}: it has labelled points; give their places in the first frame with --points"
            )
        for file in folder.points.values():  # rather now than an hour into the run
            _read_true_points(file, len(targets))
        scores += POINT_SCORES

    def make_judges() -> list[Judge]:
        judges: list[Judge] = [label_judge] if label_judge else []
        return [*judges, PointJudge(targets)] if folder and folder.points else judges

    def unlabelled_shots() -> Iterator[Shot]:
        return (Shot((frame,)) for frame in source)

    name = path.resolve().name
    trial = Trial(
        name=name,
        group=name,
        shots=_Labelled(source, folder, label_judge, len(targets)).shots if folder else unlabelled_shots,
        count=source.count,
        make_judges=make_judges,
        files=[*_files_of(path), *_files_of(masks), *_files_of(points), *(folder.files if folder else ())],
        targets=(targets,),
        masks_given=masks is not None,
    )
    return Study(name, [trial], scores, notes=notes, segments=label_judge is not None)


def _files_of(path: Path | None) -> list[Path]:
    if path and path.is_dir():
        return list_images(path) or sorted(file for file in path.iterdir() if file.is_file())
    return [path] if path else []


def _read_true_points(file: Path, count: int) -> Points:
    with naming(file):
        try:
            entries = json.loads(file.read_bytes())
            points = np.array([[math.nan] * 2 if entry is None else entry[:2] for entry in entries], float)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise InputError(f"expected a JSON list of [x, y] or null: {error}") from None
        if points.shape != (count, 2) or np.isinf(points).any():
            raise InputError(f"expected [x, y] or null for each of the {count} targets of --points")
        return np.where(np.isnan(points).any(axis=1, keepdims=True), np.nan, points)
