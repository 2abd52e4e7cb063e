"""What videos, image folders and bags have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from stitch_inferencer_ros.core.frames import Frame


class Recording(ABC):
    """Whole pictures, as they were recorded."""

    frame_rate_hz: float
    count: int | None  # how many to expect, where that is known without reading them
    topic = ""

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]:
        """Each iteration reads the pictures anew, one at a time."""

    def camera_info(self, eye: str = "") -> Any:
        """The CameraInfo message that was recorded with the pictures, or None. Name the eye if they hold both."""
        return None
