"""What each pixel of a frame is worth to the memory and to the panorama."""

from dataclasses import dataclass
from functools import cached_property

import cv2

from stitch_inferencer_ros.core.arrays import Mask, Matrix, size_of
from stitch_inferencer_ros.core.glare import highlights
from stitch_inferencer_ros.core.imaging import at_most, mask_at
from stitch_inferencer_ros.mapping.panorama.mosaic import FrameToDraw
from stitch_inferencer_ros.mapping.sighting import Sighting
from stitch_inferencer_ros.sensing.live_frame import FRINGE

_INNER, _SEAM = 0.75, 0.75  # in margins: from where a view fades in, and over how far
_LEVELS = 200  # in a margin


def usable(seen: Sighting) -> Mask:
    """At the working size: the tissue that is better than no view at all."""
    tissue = seen.live.tissue if seen.unmasked is None else seen.live.without(seen.unmasked, seen.live.tissue)
    if not seen.live.margin_px:
        return tissue
    levels = cv2.convertScaleAbs(seen.inside, alpha=_LEVELS)  # quick to enlarge
    return tissue & ~at_most(cv2.resize(levels, size_of(tissue)), FRINGE * _LEVELS)


@dataclass(frozen=True, eq=False)
class Worth:
    seen: Sighting
    usable: Mask
    doubtful: Mask | None  # of the small frame; None where the mask is taken for true

    @cached_property
    def trusted(self) -> Mask:
        return self.usable if self.doubtful is None else self.seen.live.without(self.doubtful, self.usable)

    @cached_property
    def clear(self) -> Mask:
        return self.trusted if self.doubtful is None else self.trusted & ~highlights(self.seen.live.working)

    @property
    def share(self) -> Mask:
        """Of 255, against the memory. Highlights and the margin count only where that has nothing."""
        ramp = cv2.convertScaleAbs((self.seen.inside - _INNER).clip(0, _SEAM), alpha=255 / _SEAM)
        return cv2.resize(ramp, size_of(self.clear)) & self.clear | self.trusted & 1

    def view(self, frame_to_map: Matrix) -> FrameToDraw:
        live, inner = self.seen.live, self.seen.beyond(_INNER)
        clear = inner & mask_at(self.clear, size_of(inner))
        return FrameToDraw(live.working, self.usable, frame_to_map @ live.working_to_frame, live.small, inner, clear)
