"""The user's labels: for some frames a PNG of class indices, a JSON list of points, or both."""

import json
import logging
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final

import numpy as np

from stitch_inferencer_ros.core.arrays import Image, Mask, Points
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.evaluation.datasets.labelling import check_classes, check_size
from stitch_inferencer_ros.evaluation.judges import LabelJudge
from stitch_inferencer_ros.evaluation.study import DatasetItem
from stitch_inferencer_ros.io.image_folder import ImageFolder
from stitch_inferencer_ros.io.images import list_images, read_labels
from stitch_inferencer_ros.io.naming import naming
from stitch_inferencer_ros.io.sources import Source

_WHITE: Final = 255
_TWO_NUMBERINGS: Final = (
    "%s is taken to label the image of that name in %s, which `run --save frames` numbers %s. "
    "If you labelled exported frames, evaluate the folder of those"
)
_log = logging.getLogger(__name__)


class ClassImages:
    def __init__(self, files: Mapping[str, Path], judge: LabelJudge) -> None:
        """Reads them all once, to refuse a bad one now rather than an hour into the run."""
        self._files = files
        # For a yes-or-no model people paint white on black, and then 255 is no gap in the labels.
        self._white_is_yes = len(judge.segmenter.class_names) == 2
        for file in files.values():
            labels = read_labels(file)
            check_classes(file, labels, judge.segmenter, judge.tool_classes)
            self._white_is_yes &= bool(np.isin(labels, (0, _WHITE)).all())

    def read(self, stem: str, image: Image) -> Mask | None:
        if stem not in self._files:
            return None
        labels = read_labels(self._files[stem])
        check_size(self._files[stem], labels, image)
        return labels // _WHITE if self._white_is_yes else labels


class LabelFolder:
    def __init__(self, folder: Path, source: Source) -> None:
        self.path, self._source = folder, source
        visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
        found = [path for path in visible if path.suffix.lower() in (".png", ".json") and path.is_file()]
        if not found:
            raise InputError(f"{folder}: the folder has no labels: PNG or JSON files, named as their frames are")

        # `run --save frames` numbers even those frames that had names of their own.
        images = list_images(source.path) if isinstance(source.recording, ImageFolder) else []
        numbers = {path.stem: f"{index:06d}" for index, path in enumerate(images)}
        self._by_name = any(file.stem in numbers for file in found)
        self.files = [file for file in found if (file.stem in numbers if self._by_name else _is_number(file.stem))]
        if strays := sorted(set(found) - set(self.files)):
            problem = f"{strays[0]}: no frame has this stem; `run --save frames` shows the frames' names"
            if not self.files:
                raise InputError(problem)
            _log.warning("%s. Files left out for that: %d", problem, len(strays))
        first = self.files[0]
        if self._by_name and _is_number(first.stem) and numbers[first.stem] != first.stem:
            _log.warning(_TWO_NUMBERINGS, first, source.path, numbers[first.stem])
        self.class_files = {path.stem: path for path in self.files if path.suffix.lower() == ".png"}
        self.point_files = {path.stem: path for path in self.files if path.suffix.lower() == ".json"}

    def items(self, classes: ClassImages | None, points: Mapping[str, Points]) -> Iterator[DatasetItem]:
        unmet = {file.stem: file for file in self.files}
        labelled_count = len(unmet)
        for index, frame in enumerate(self._source):
            stem = frame.name if self._by_name else f"{index:06d}"
            unmet.pop(stem, None)
            labels = classes.read(stem, frame.image) if classes else None
            yield DatasetItem(
                (frame,), labels, points.get(stem) if index else None
            )  # the first frame's points are given
        if unmet:
            first = next(iter(unmet.values()))
            if len(unmet) == labelled_count:
                raise InputError(f"{first}: this label, like all the others, is of no frame that was read")
            _log.warning("%s and %d more: not scored, since no frame that was read has its stem", first, len(unmet) - 1)


def _is_number(stem: str) -> bool:
    return stem.isdecimal() and len(stem) == 6


def read_true_points(file: Path, count: int) -> Points:
    """NaN for a point that is not labelled."""
    with naming(file):
        try:
            entries = json.loads(file.read_bytes())
            points = np.array([[math.nan] * 2 if entry is None else entry[:2] for entry in entries], float)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise InputError(f"expected a JSON list of [x, y] or null: {error}") from None
        if points.shape != (count, 2) or np.isinf(points).any():
            raise InputError(f"expected [x, y] or null for each of the {count} targets of --points")
        return np.where(np.isnan(points).any(axis=1, keepdims=True), np.nan, points)
