"""The interface that a tracker implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeAlias

from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.targets import Box

Tracks: TypeAlias = Sequence[Box | None]  # one image's boxes, in the order given to `start`; None: not found


class Tracker(ABC):
    """Follows boxes through images of one size that hold still on the tissue and show no tools.

    It needs to know nothing of maps, masks or ids.
    """

    @abstractmethod
    def start(self, image: Image, boxes: Sequence[Box]) -> None:
        """Forget everything and follow these boxes. Called again when the targets change or the view has to move."""

    @abstractmethod
    def update(self, image: Image) -> list[Tracks]:
        """Return the tracks of the oldest images not yet answered: `[tracks]`, unless this tracker works in batches."""

    def flush(self) -> list[Tracks]:
        """Answer the images that still wait, if it works in batches. `start` then comes before the next `update`."""
        return []
