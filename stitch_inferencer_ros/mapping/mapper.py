"""The second stage. `Mapper.add` is the whole algorithm."""

import sys
from collections.abc import Callable

import cv2
import numpy as np

from stitch_inferencer_ros.alignment.feature_extractor import FeatureExtractor
from stitch_inferencer_ros.alignment.locator import Locator
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Image, Size, about_equal, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.geometry import normalised, unknown_matrix
from stitch_inferencer_ros.core.records import EpochPanorama, MappedFrame, SensedFrame, timed
from stitch_inferencer_ros.core.rigid import inverse
from stitch_inferencer_ros.core.saved import Arrays, Saved, under
from stitch_inferencer_ros.core.spatial import Cloud, RobotCheck, RobotPose, Surface
from stitch_inferencer_ros.core.views import Placement, Status, View
from stitch_inferencer_ros.mapping.atlas import Atlas, Place
from stitch_inferencer_ros.mapping.map import BareMap, Map
from stitch_inferencer_ros.mapping.saved_maps import arrays_of, check_saved_maps, locator_from, restore_map
from stitch_inferencer_ros.mapping.sighting import Examiner, Sighting
from stitch_inferencer_ros.mapping.space import Odometry
from stitch_inferencer_ros.poses.checker import RobotChecker
from stitch_inferencer_ros.poses.viewpoints import Viewpoint
from stitch_inferencer_ros.rendering.backend import pixels_for
from stitch_inferencer_ros.rendering.pixels import CpuPixels
from stitch_inferencer_ros.rendering.roi_renderer import Rendering, raw_rendering
from stitch_inferencer_ros.runtime.background import BackgroundWorker, Deferred
from stitch_inferencer_ros.runtime.devices import check_runtime
from stitch_inferencer_ros.sensing.clock import StreamClock


class Mapper:
    """For one eye. With the flow aligner, `copy.deepcopy` gives one that goes on with exactly the same results."""

    def __init__(self, config: Config, live: bool = False) -> None:
        """A frame is stored on another thread. With `live`, that waits for `store`, so that it delays no result."""
        check_runtime(config.runtime)
        self.config = config
        self.sequence = -1
        self.on_panorama: Callable[[EpochPanorama], None] | None = None  # is given each map as it is left
        self._map_kind = Map if config.stitch else BareMap
        self._extractor = FeatureExtractor(config)
        self._pixels = pixels_for(config)
        threaded = isinstance(self._pixels, CpuPixels)  # a GPU has its own queue
        self._background = Deferred() if live else BackgroundWorker(threaded)
        self._clock = StreamClock(config.input.frame_rate_hz)
        self._map_file: str | None = None  # between `restore` and the first frame
        self._has_robot = False
        self._begin(epoch=0)

    def add(self, sensed: SensedFrame, drawn: bool = True) -> MappedFrame:
        """Unless they are to be `drawn`, the ROI and the tool-free frame may have only their sizes."""
        with timed(sensed.stage_ms, "stitch"):
            seen = self._examine(sensed)
            with self._atlas.losing_on_error(seen.now_s):
                place = self._atlas.place(seen)  # follow, relocalise, join or start
                if place is None:
                    return self._mapped(seen, None, raw_rendering(seen.live), None, self._check_robot(sensed, None))
                place.map.deform(seen, place.frame_to_map, place.motion)
                odometry = place.map.locate(seen, place.frame_to_map)
                robot = self._check_robot(sensed, odometry)
                surface, measured = place.map.measure(odometry, robot)
                rendering = place.map.render(seen, place.frame_to_map, drawn)
                if place.map.has_to_learn_from(seen, place.frame_to_map):
                    place.map.remember(seen, place.frame_to_map, measured, place.status is Status.BLURRED)
                return self._mapped(seen, place, rendering, surface, robot)

    def store(self) -> None:
        """Finish storing the latest frame. Otherwise the next one does."""
        if self._atlas.current:
            with self._atlas.losing_on_error(self._clock.now_s):
                self._atlas.current.wait()

    @property
    def backends(self) -> dict[str, str]:
        return self._extractor.backends | {"canvas": self._pixels.backend}

    @property
    def has_map(self) -> bool:
        return bool(self._atlas.maps)

    @property
    def epoch(self) -> int:
        return self._atlas.epoch

    def prefetch(self, image: Image) -> None:
        self._extractor.aligner.prefetch(image)

    def prepare_for_tracking(self) -> None:
        self._extractor.prepare_for_tracking()

    def reset(self) -> None:
        """Forget every map: the next usable frame starts a new epoch."""
        self._discard_maps()
        self._clock.reset()

    def panorama(self, reduced: bool = False) -> Image | None:
        """The stitched region, if any. Reduced, it is the picture that the latest `frame_to_panorama` leads into."""
        current = self._atlas.current
        snapshot = current and current.snapshot(self.config.panorama.max_side_px if reduced else sys.maxsize)
        return snapshot.image if snapshot else None

    def epoch_panorama(self) -> EpochPanorama | None:
        """The current map's panorama, with its matrix and ages."""
        current = self._atlas.current
        if current is None or (snapshot := current.snapshot()) is None:
            return None
        return EpochPanorama(current.epoch, snapshot.image, snapshot.map_to_image, snapshot.age_s(self._clock.now_s))

    def cloud(self) -> Cloud | None:
        """The current map's remembered surface, in the fixed frame; None while either is unknown."""
        current = self._atlas.current
        if not current or (self._has_robot and not current.space.base_to_map):
            return None
        cloud, base_to_map = current.cloud(self._clock.now_s, self.config.panorama.max_age_s), current.space.base_to_map
        return cloud.transformed(inverse(base_to_map.a_to_b)) if cloud and base_to_map else cloud

    def export(self) -> Arrays:
        """Every map as plain arrays."""
        check_saved_maps(self.config)
        if not (maps := self._atlas.maps):
            raise InputError("nothing has been stitched yet")
        arrays = {
            "epochs": np.array([known.epoch for known in maps]),
            "next_epoch": np.array(self._atlas.next_epoch),
            "time_s": np.array(self._clock.now_s),
            "stamp_ns": np.array(self._clock.stamp_ns),
        }
        for known in maps:
            arrays |= under(f"maps/{known.epoch}", arrays_of(known))
        return arrays

    def restore(self, saved: Saved) -> None:
        """Before the first frame, take saved maps as old ones: each counts only once it is recognised."""
        check_saved_maps(self.config)
        epochs, next_epoch = saved.array("epochs", np.int64, None).tolist(), saved.integer("next_epoch")
        if not epochs or not 0 <= min(epochs) <= max(epochs) < next_epoch < 2**31:
            raise saved.corrupt("epochs")
        maps = []
        for epoch in dict.fromkeys(epochs):
            part = saved.part(f"maps/{epoch}")
            maps.append(self._new_map(epoch, locator_from(part, self._extractor.aligner, self.config.align)))
            restore_map(maps[-1], part)
        self._clock.resume(saved.number("time_s"), saved.integer("stamp_ns"), saved.age_s)
        self._atlas.old, self._atlas.next_epoch, self._map_file = maps, next_epoch, saved.file

    def _begin(self, epoch: int) -> None:
        """All that remembers earlier frames is made here, but for the clock."""
        self._examiner = Examiner(self._extractor)
        self._robot_checker = RobotChecker(self.config.poses)
        self._atlas = Atlas(self._extractor.aligner, self._new_map, self._leave, epoch)

    def _discard_maps(self) -> None:
        try:
            self._leave()
        finally:
            self._begin(self._atlas.next_epoch)

    def _new_map(self, epoch: int, locator: Locator) -> Map:
        if self._atlas.current:
            self._extractor.reset()
        return self._map_kind(epoch, locator, self.config.panorama, self._pixels, self._background)

    def _leave(self) -> None:
        if self.on_panorama and (panorama := self.epoch_panorama()):
            self.on_panorama(panorama)

    def _examine(self, sensed: SensedFrame) -> Sighting:
        self._check_size(size_of(sensed.frame.image))
        self.sequence += 1
        if self._clock.advance(sensed.frame.stamp_ns, sensed.frame.image):  # the stamps have jumped back
            self._discard_maps()
        return self._examiner.examine(sensed, self.config, self.sequence, self._clock)

    def _check_size(self, size: Size) -> None:
        """Another size discards the maps. If they were loaded for this stream, that is an error too."""
        map_file, self._map_file = self._map_file, None
        if self._atlas.maps and not about_equal(size, known := self._atlas.maps[0].frame_size):
            self.reset()
            if map_file:
                raise InputError(
                    f"{map_file}: it is a map of {known[0]} x {known[1]} frames, not {size[0]} x {size[1]}"
                )

    def _check_robot(self, sensed: SensedFrame, seen: Odometry | None) -> RobotPose | None:
        if sensed.robot_pose is None:
            return None
        viewpoint, self._has_robot = None, True
        if seen and seen.pose:
            viewpoint = Viewpoint.of(seen.now_s, (self.epoch, seen.rig.baseline_m), seen.pose, seen.frame.depth)
        robot = self._robot_checker.check(sensed.robot_pose, viewpoint)
        for known in self._atlas.maps if robot.check is RobotCheck.DISAGREES else ():
            known.space.leave_base()
        return robot

    def _mapped(
        self, seen: Sighting, place: Place | None, shown: Rendering, surface: Surface | None, robot: RobotPose | None
    ) -> MappedFrame:
        sensed, placement = seen.sensed, self._placement(seen, place)
        motion = place.motion if place else None
        pictures = shown.roi, shown.frame_to_roi, shown.age_s, sensed.mask
        # Only what is seen may confirm a target, and the tool-free frame fades that out near the mask.
        medium = cv2.copyTo(seen.live.medium, seen.live.medium_tissue, shown.medium)
        view = View(placement, *pictures, motion, surface, shown.wide, medium)
        tool_free = shown.tool_free if seen.config.stitch else sensed.frame.image
        return MappedFrame(sensed.frame, view, tool_free, sensed.pairing, sensed.frozen, sensed.stage_ms, robot)

    def _placement(self, seen: Sighting, place: Place | None) -> Placement:
        current = self._atlas.current
        sizes = seen.live.size, current.canvas.size if current else (0, 0)
        if place is None:
            unknown = unknown_matrix(), unknown_matrix(), unknown_matrix()
            return Placement(
                seen.sequence, self.epoch, Status.LOST, seen.now_s, *sizes, *unknown, sharpness=seen.sharpness
            )
        known, status, frame_to_map, sigma_px, evidence, _ = place
        join, known.untold_join = known.untold_join, None
        return Placement(
            *(seen.sequence, known.epoch, status, seen.now_s, *sizes),
            frame_to_map=frame_to_map.copy(),
            frame_to_canvas=normalised(known.canvas.map_to_canvas @ frame_to_map),
            frame_to_panorama=normalised(known.map_to_picture(seen.config.panorama.max_side_px) @ frame_to_map),
            matches=evidence.matches,
            inliers=evidence.inliers,
            residual_px=evidence.residual_px,
            sharpness=seen.sharpness,
            sigma_px=sigma_px,
            join=join,
            joined=known.joined,
        )
