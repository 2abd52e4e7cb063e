"""The second witness: a whole view in which tracks were confirmed, aligned with the present one by dense flow.

It owes nothing to the frames between, so it brings back what has strayed, and plain tissue with its surroundings.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.alignment.aligner import distance
from stitch_inferencer_ros.alignment.cell_matches import CellMatches, match_cells
from stitch_inferencer_ros.alignment.fit import fit_similarity
from stitch_inferencer_ros.alignment.flow import FlowAligner
from stitch_inferencer_ros.alignment.textured_frame import TexturedFrame
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Array, Mask, Matrix, size_of
from stitch_inferencer_ros.core.geometry import is_distorted, resizing, transform
from stitch_inferencer_ros.core.imaging import dilated, eroded, opened, sampled
from stitch_inferencer_ros.tracking.tissue.texture import TissueTexture
from stitch_inferencer_ros.tracking.tissue.tracks import moved

# Shares of the common tissue that match. Unrelated frames reach 0.03, and 0.12 at the coarse scale.
_ALIGNED, _STILL_ALIGNED = 0.25, 0.4
_MIN_COVERAGE = 0.04  # of the view
_SEARCH_INTERVAL = 8  # failures between two searches without a guess, which are slow
_ANOTHER_GUESS = 0.02  # a `distance`
_POINTS = 100

_SUPPORT_CELLS, _SUPPORTED = 1.5, 0.35  # a cell counts if the mean confidence around it is this high
_LIKELY = 0.3  # and from here on, it shows the view's tissue
_STRAIN = 0.3  # the doubt of a place, for each pixel between it and the nearest cell that counts


@dataclass(eq=False)
class PastView:
    frame: TexturedFrame
    to_map: Matrix  # as it last aligned
    tried_at: int = -1  # a sequence
    failures: int = 0


class Sighted(NamedTuple):
    """Where a view puts N tracks."""

    poses: Array
    variance: Array
    supported: Array  # whether the tissue right around each has matched
    confirmed: Mask  # on a coarse grid over the present frame: where it shows the view's tissue


class _Aligned(NamedTuple):
    cells: CellMatches
    to_live: Matrix


class ViewAligner:
    def __init__(self) -> None:
        self._searcher = FlowAligner(Config())

    def sight(self, view: PastView, poses: Array, texture: TissueTexture) -> Sighted | None:
        """From the tracks' poses in that view. None if it cannot be aligned."""
        aligned = self._align(view, texture.as_frame, texture.from_map @ view.to_map)
        view.failures = 0 if aligned else view.failures + 1
        if aligned is None:
            return None
        view.to_map = np.linalg.inv(texture.from_map) @ aligned.to_live
        return _sighted(*aligned, poses, texture.as_frame.tissue)

    def _align(self, view: PastView, live: TexturedFrame, guess: Matrix) -> _Aligned | None:
        """Where the map has it; or where it was on the screen, since the map may be wrong; or anywhere."""
        if not view.failures and (aligned := self._measure(view.frame, live, guess, _STILL_ALIGNED)):
            return aligned
        guesses = [guess, np.eye(3)] if distance(guess, np.eye(3), live.frame_size) > _ANOTHER_GUESS else [guess]
        coarse = filter(None, (self._measure(view.frame.coarse, live.coarse, start, _ALIGNED) for start in guesses))
        best = max(coarse, key=lambda one: one.cells.agreement, default=None)
        if best and (aligned := self._measure(view.frame, live, best.to_live, _ALIGNED)):
            return aligned
        found = None if (view.failures + 1) % _SEARCH_INTERVAL else self._searcher.search(view.frame, live)
        return _Aligned(found.cells, found.current_to_reference) if found and found.cells else None

    def _measure(self, past: TexturedFrame, live: TexturedFrame, guess: Matrix, least: float) -> _Aligned | None:
        if is_distorted(guess, past.frame_size, max_rotation_deg=180):
            return None
        cells = match_cells(past, live, guess)
        if cells is None or cells.agreement < least or cells.coverage < _MIN_COVERAGE:
            return None
        matched = np.flatnonzero(cells.matched)
        some = matched[:: max(1, len(matched) // _POINTS)]
        points, places = (grid.reshape(-1, 2)[some] for grid in (cells.points, cells.origins))
        fitted = fit_similarity(points, places, cells.frame_size, cells.cell_px)
        return _Aligned(cells, fitted.current_to_reference) if fitted else None


def _sighted(cells: CellMatches, to_live: Matrix, poses: Array, live_tissue: Mask) -> Sighted:
    grid = size_of(cells.confidence)
    to_cells = resizing(cells.frame_size, grid)
    shared = cv2.GaussianBlur(cells.shared.astype(np.float32), (0, 0), _SUPPORT_CELLS)
    around = cv2.GaussianBlur(cells.confidence, (0, 0), _SUPPORT_CELLS)
    counts, around = (around > _SUPPORTED) & cells.matched, around / (shared + 0.05) * cells.shared
    cells = replace(cells, confidence=cells.confidence * counts)
    places = cells.points + cells.cleaned_flow(to_live)
    planes = (
        places - cv2.perspectiveTransform(cells.points, to_live),
        cv2.distanceTransform((~counts).view(np.uint8), cv2.DIST_L2, 3).clip(max=sum(grid)),
        cv2.GaussianBlur(cells.confidence, (0, 0), _SUPPORT_CELLS),
    )
    at = transform(to_cells, poses[..., 2])[None].astype(np.float32)
    own, gap, support = (sampled(plane, at, borderMode=cv2.BORDER_REPLICATE)[0] for plane in planes)
    poses = moved(to_live, poses)
    poses[..., 2] += own

    confirmed = np.zeros_like(counts, np.uint8)
    x, y = np.rint(transform(to_cells, places[around > _LIKELY])).astype(int).clip(0, np.subtract(grid, 1)).T
    confirmed[y, x] = 255
    confirmed = eroded(dilated(confirmed, 1), 1)
    # Whatever else is in sight may be a cover, and have come further by the time that this is used.
    other = opened(~confirmed & (cv2.resize(live_tissue, grid, interpolation=cv2.INTER_AREA) > 127) * np.uint8(255), 1)
    variance = 1 / (support + 0.1) + (_STRAIN * cells.cell_px * gap) ** 2
    return Sighted(poses, variance, support > _SUPPORTED, confirmed & ~dilated(other, 2))
