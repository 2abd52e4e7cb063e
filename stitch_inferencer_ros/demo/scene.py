"""The demo's phantom and targets, and the results' errors against its ground truth."""

from collections.abc import Iterator
from typing import Final

import numpy as np

from stitch_inferencer_ros.core.targets import Box, TargetState
from stitch_inferencer_ros.demo.player import FrameOutput
from stitch_inferencer_ros.phantom import Phantom, StereoPhantom
from stitch_inferencer_ros.phantom.scope import Exposure

# Where the targets lie in the first frame, as fractions of its size. The tools pass over them.
_TARGET_POSITIONS: Final = np.array([[0.38, 0.42], [0.5, 0.55], [0.62, 0.45], [0.44, 0.68], [0.6, 0.66]])


class Scene:
    def __init__(self, stereo: bool) -> None:
        self.phantom = StereoPhantom() if stereo else Phantom()
        self._points = _TARGET_POSITIONS * self.phantom.size
        self._hidden_errors_px: list[float] = []
        self._errors_mm: list[float] = []
        self._hidden_pixels = self._correct_pixels = 0

    def boxes(self) -> list[Box]:
        return [Box(x, y) for x, y in self._points.tolist()]

    def exposures(self, index: int) -> tuple[Exposure, ...]:
        """One per eye."""
        return self.phantom.frame(index) if isinstance(self.phantom, StereoPhantom) else (self.phantom.frame(index),)

    def score(self, index: int, truth: Exposure, output: FrameOutput) -> None:
        hidden = truth.tool_mask > 0
        self._hidden_pixels += int(hidden.sum())
        self._correct_pixels += int((output.labels[hidden] == truth.labels[hidden]).sum())
        for target, point in zip(output.targets, self._points, strict=False):  # the first frame has no targets yet
            if target.state is TargetState.OCCLUDED:
                true_px = self.phantom.track([point], index)[0]
                self._hidden_errors_px.append(float(np.linalg.norm(true_px - (target.x, target.y))))
            if isinstance(self.phantom, StereoPhantom) and target.id in output.positions_m:
                true_m = self.phantom.positions_m([point], index)[0]
                self._errors_mm.append(1000 * float(np.linalg.norm(true_m - output.positions_m[target.id])))

    def summary(self) -> Iterator[str]:
        """The errors, as lines of text. A short demo may end before a tool hides anything."""
        if self._hidden_errors_px:
            yield f"Targets behind a tool: median error {np.median(self._hidden_errors_px):.1f} px"
        if np.isfinite(self._errors_mm).any():
            yield f"Targets in 3D: median error {np.nanmedian(self._errors_mm):.2f} mm"
        if self._hidden_pixels:
            yield f"Tissue behind a tool: {self._correct_pixels / self._hidden_pixels:.0%} labelled correctly"
