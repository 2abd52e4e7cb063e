"""Writes one eye's run folder."""

import json
from collections.abc import Collection, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from stitch_inferencer_ros.core.arrays import Image, Mask
from stitch_inferencer_ros.core.frames import PORT, TOOL
from stitch_inferencer_ros.core.results import Result
from stitch_inferencer_ros.io.images import write_image
from stitch_inferencer_ros.io.naming import naming
from stitch_inferencer_ros.io.runs.layout import FORMAT_VERSION, FRAMES, IMAGE_KINDS, OVERLAY, PANORAMA, RUN
from stitch_inferencer_ros.io.runs.rows import RowFile, frame_row
from stitch_inferencer_ros.io.runs.summary import Summary
from stitch_inferencer_ros.io.video import VideoWriter


class RunFolder:
    """It writes on the caller's thread, between two frames, so that no encoder competes with the pipeline."""

    def __init__(self, path: Path, frame_rate_hz: float, saves: Collection[str] = ()) -> None:
        self.path = path
        self.summary = Summary()
        self._kinds = [kind for kind in IMAGE_KINDS if kind in saves]
        with naming(path):
            for folder in (path, *(path / kind for kind in self._kinds)):
                folder.mkdir(parents=True, exist_ok=True)
        self._rows = RowFile(path / FRAMES)
        self._overlay = VideoWriter(path / OVERLAY, frame_rate_hz)

    def add(self, result: Result, overlay: Image) -> None:
        """The row comes last, so a frame that has a row has all its files."""
        for kind in self._kinds:
            if (image := _image_of(kind, result)) is not None:
                write_image(self.path / kind / f"{result.view.placement.sequence:06d}.png", image)
        self._overlay.write(overlay)
        self._rows.write(frame_row(result))
        self.summary.add(result)

    def write_panorama(self, panorama: Image) -> None:
        write_image(self.path / PANORAMA, panorama)

    def describe(self, facts: Mapping[str, Any]) -> None:
        """Writes run.json, in one step, so that a reader never finds half of it."""
        description = {"format_version": FORMAT_VERSION, **facts, "summary": self.summary.as_json()}
        draft = self.path / f".{RUN}"
        with naming(self.path / RUN):
            draft.write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")
            draft.replace(self.path / RUN)

    def close(self) -> None:
        with closing(self._rows):
            self._overlay.close()


def _image_of(kind: str, result: Result) -> Image | Mask | None:
    if kind == "tool_masks":
        return ((result.view.mask == TOOL) | (result.view.mask == PORT)).astype(np.uint8) * 255
    images = {
        "tool_free": result.tool_free,
        "roi": result.view.roi,
        "labels": result.labels,
        "frames": result.frame.image,
    }
    return images[kind]
