"""The interface of every tracker, ours and yours."""

from collections.abc import Sequence
from functools import cached_property

from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.tracking.scene import Bookmark, Observations, Scene
from stitch_inferencer_ros.tracking.stabiliser import Stabiliser, Tracks


class Tracker:
    """Implement `start` and `update` to follow boxes through images that hold still on the tissue and show no tools.

    The pipeline calls the methods that take a `Scene`, and by default those make such images. Override them instead to
    use the mask, the map, the ages and the tissue's motion, and to say how sure you are.
    """

    def start(self, image: Image, boxes: Sequence[Box]) -> None:
        """Forget everything and follow these boxes. Called again when the targets change or the view has to move."""
        raise NotImplementedError(f"{type(self).__name__} has no `start`")

    def update(self, image: Image) -> list[Tracks]:
        """Return the tracks of the oldest images not yet answered: `[tracks]`, unless this tracker works in batches."""
        raise NotImplementedError(f"{type(self).__name__} has no `update`")

    def flush(self) -> list[Tracks]:
        """Answer the images that still wait, if it works in batches. `start` then comes before the next `update`."""
        return []

    def add_in_scene(self, target_id: int, box: Box, scene: Scene) -> None:
        """`box` is in the pixels of the scene's frame, which may be a recent one rather than the latest."""
        self._stabiliser.add(target_id, box, scene)

    def remove_from_scene(self, target_id: int) -> None:
        self._stabiliser.remove(target_id)

    def update_scene(self, scene: Scene) -> list[Observations]:
        """Every scene is answered once, in order, though not always at once."""
        return self._stabiliser.update(scene)

    def flush_scenes(self) -> list[Observations]:
        return self._stabiliser.flush()

    def bookmark_in_scene(self, target_id: int) -> Bookmark | None:
        """What to keep of a target while its map is not in use, or is saved. None if the target has been dropped."""
        return self._stabiliser.bookmark(target_id)

    def resume_in_scene(self, target_id: int, bookmark: Bookmark, scene: Scene) -> None:
        """Take a target up again, just before this scene's update. Another tracker may have made the bookmark."""
        self.add_in_scene(target_id, bookmark.box_in(scene), scene)

    @cached_property
    def _stabiliser(self) -> Stabiliser:
        """Made on first use, so that a subclass need not call `__init__`."""
        return Stabiliser(self)
