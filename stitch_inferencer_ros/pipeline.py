"""The three stages in a row."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.allocation import keep_freed_memory
from stitch_inferencer_ros.core.arrays import Image
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.records import EpochPanorama, Result
from stitch_inferencer_ros.core.rig import Rig
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.core.views import View
from stitch_inferencer_ros.inference.inferrer import Inferrer
from stitch_inferencer_ros.io.map_file import read_map, write_map
from stitch_inferencer_ros.mapping.mapper import Mapper
from stitch_inferencer_ros.runtime.background import ahead
from stitch_inferencer_ros.runtime.threads import limit_opencv_threads
from stitch_inferencer_ros.segmentation.labeller import Labeller
from stitch_inferencer_ros.segmentation.segmenter import Segmenter
from stitch_inferencer_ros.sensing.sensor import Given, Poses, Sensor
from stitch_inferencer_ros.tracking.marks import Marks

READ_AHEAD = 6  # frames; the mask network runs on at least one of so many, which evens its cost out


class Pipeline:
    """Masks, stitches, segments and tracks one camera's frames, which must come in order."""

    def __init__(
        self,
        config: Config | None = None,
        *,
        masks_given: bool = False,
        rig: Rig | None = None,
        poses: Poses | None = None,
        segmenter: Segmenter | None = None,
    ) -> None:
        """With `masks_given`, every frame brings its tool mask, and no mask network is loaded.

        With a `rig`, the camera is a left eye. `StereoPipeline` explains the rest.
        Pipelines may share a `segmenter`, which saves loading the configured model again.
        """
        keep_freed_memory()
        self.config = config = config or Config()
        limit_opencv_threads(config)
        self.mapper = Mapper(config)
        self.sensor = Sensor(config, masks_given, rig, poses, beside_gpu=self.mapper.prefetch)
        labeller = Labeller(config, (segmenter or Segmenter(config)) if config.segmentation.model else None)
        self.inferrer = Inferrer(config, Marks(config), labeller, map_frame="stitch/map")
        self._begun = False

    def process(self, left: Given, right: Given | None = None) -> Result:
        """A tracker that answers in batches leaves `targets` and `regions` empty here; `stream` waits for it."""
        sensed = self.sensor.read(left, right)
        mapped = self.mapper.add(sensed)
        return self.inferrer.infer(mapped)

    def stream(self, frames: Iterable[Given]) -> Iterator[Result]:
        """One result per frame, in order, each as soon as its targets are known."""
        for frame in frames:
            self.process(frame)
            yield from self.inferrer.finished
        yield from self.inferrer.flush()

    def read_ahead(self, frames: Iterable[Given]) -> Iterator[Given]:
        """For a recording: `stream(read_ahead(frames))` gives the same results sooner.

        Another thread takes the next few frames from `frames` and masks them, so each needs a buffer of its own.
        """
        return ahead(map(self.sensor.read_early, frames), READ_AHEAD)

    def add_target(
        self,
        x: float,
        y: float,
        width: float = 0.0,
        height: float = 0.0,
        *,
        target_id: int = 0,
        view: View | None = None,
        at_frame: int | None = None,
    ) -> int:
        """Track a point or box, centred on (x, y) of `view`: by default the latest frame.

        Before any frame has come, (x, y) is in the first one that shows tissue. A target outside it stays `lost`.
        `at_frame` names a frame that is still to come instead, counted from 0. The target is listed from there on.
        """
        self._begun = True
        self.mapper.prepare_for_tracking()
        return self.inferrer.marks.add(Box(x, y, width, height), view, target_id, at_frame)

    def remove_target(self, target_id: int) -> None:
        self.inferrer.marks.remove(target_id)

    def add_region(
        self, polygon: ArrayLike, *, region_id: int = 0, view: View | None = None, at_frame: int | None = None
    ) -> int:
        """Follow the tissue within N x 2 corners (x, y), in a frame that is chosen as for `add_target`."""
        self._begun = True
        self.mapper.prepare_for_tracking()
        return self.inferrer.marks.add_region(polygon, view, region_id, at_frame)

    def remove_region(self, region_id: int) -> None:
        self.inferrer.marks.remove_region(region_id)

    def reset(self) -> None:
        """Forget every map: the next frame starts a new epoch."""
        self.mapper.reset()
        self.inferrer.lose_all()

    def panorama(self, reduced: bool = False) -> Image | None:
        """The stitched region as it is remembered, or as it is published; None while there is none."""
        return self.mapper.panorama(reduced)

    def epoch_panorama(self) -> EpochPanorama | None:
        """The same as it is remembered, with its matrix, and each pixel's age and class."""
        panorama, labels = self.mapper.epoch_panorama(), self.inferrer.labeller.memory
        if panorama is None or not labels:
            return panorama
        return replace(panorama, labels=labels.in_panorama(panorama.epoch, panorama.map_to_panorama, panorama.image))

    def on_leaving_a_map(self, receive: Callable[[EpochPanorama], None]) -> None:
        """`receive` is given each epoch's panorama just before another epoch takes over."""
        self.mapper.on_panorama = receive

    def save_map(self, path: str | Path) -> None:
        """Write the memory, the keyframes, the labels, the targets and the regions into an .npz file."""
        write_map(Path(path), self.mapper.export() | self.inferrer.export())

    def load_map(self, path: str | Path) -> None:
        """Before any frame or target. The map and its targets come back once a frame is recognised on it."""
        if self._begun or self.sequence >= 0:
            raise InputError(f"{path}: a map can only be loaded before the first frame, target or other map")
        self.inferrer.restore(read_map(Path(path)), self.mapper.restore)
        self._begun = True

    @property
    def sequence(self) -> int:
        """That of the latest frame, or -1."""
        return self.mapper.sequence

    @property
    def epoch(self) -> int:
        return self.mapper.epoch

    @property
    def has_map(self) -> bool:
        return self.mapper.has_map

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.inferrer.segmenter.class_names if self.inferrer.segmenter else ()

    @property
    def class_colours(self) -> tuple[tuple[int, int, int], ...]:
        return self.inferrer.segmenter.class_colours if self.inferrer.segmenter else ()

    @property
    def backends(self) -> dict[str, str]:
        """The back end and device in use, for each part."""
        stages = (self.sensor, self.mapper, self.inferrer.segmenter, self.inferrer.marks)
        return {part: backend for stage in stages if stage for part, backend in stage.backends.items()}
