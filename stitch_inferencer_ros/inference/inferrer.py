"""The third stage: segment, track, and lift into 3D."""

from collections.abc import Callable
from dataclasses import replace

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.records import MappedFrame, Result, timed
from stitch_inferencer_ros.core.rig import Rig
from stitch_inferencer_ros.core.saved import Arrays, Saved
from stitch_inferencer_ros.core.spatial import Located, RobotPose
from stitch_inferencer_ros.core.targets import FrameTargets
from stitch_inferencer_ros.inference.measuring import measured
from stitch_inferencer_ros.inference.right_eye import in_right_eye
from stitch_inferencer_ros.segmentation.labeller import Labeller
from stitch_inferencer_ros.segmentation.memory import LabelMemory
from stitch_inferencer_ros.tracking.coverage import Coverage
from stitch_inferencer_ros.tracking.instruments.tracker import InstrumentTracker, Sighted
from stitch_inferencer_ros.tracking.lifting import Lifter
from stitch_inferencer_ros.tracking.marks import Marks
from stitch_inferencer_ros.tracking.records import saved_targets


class Inferrer:
    """A tracker that works in batches answers late, so each step leaves the results that it completed in `finished`."""

    def __init__(
        self, config: Config, marks: Marks, labeller: Labeller, map_frame: str, *, labels_apart: bool = False
    ) -> None:
        """Without a robot, the fixed frame is the map's, under the name `map_frame`.

        With `labels_apart`, the remembered labels follow each frame, but the caller runs the segmenter.
        """
        self.marks, self.labeller = marks, labeller
        self.segmenter = None if labels_apart else labeller.segmenter
        self.finished: list[Result] = []
        self.camera_frame, self._map_frame = config.stereo.camera_frame, map_frame
        self._lifter = Lifter()
        self.finds_instruments = self.measures = True  # live, only while somebody asks
        self._instruments, self._min_depth_m = InstrumentTracker(), config.stereo.min_depth_m
        self._waiting: list[tuple[Result, list[Sighted]]] = []

    def infer(self, mapped: MappedFrame) -> Result:
        """While the tracker has not answered this frame, the result has no targets and no regions."""
        stage_ms = dict(mapped.stage_ms)
        with timed(stage_ms, "segment"):
            self.labeller.memory.follow(mapped.view)
            labels = self.labeller.label(mapped.view) if self.segmenter else None
        with timed(stage_ms, "track"):
            answers, view = self.marks.update(mapped.view), mapped.view
            sighted = self._instruments.update(view.mask, view.placement.time_s) if self.finds_instruments else []
        result = Result(mapped.frame, mapped.view, mapped.tool_free, labels, (), stage_ms)
        result = replace(result, frozen=mapped.frozen, pairing=mapped.pairing, robot_pose=mapped.robot_pose)
        result = replace(result, instruments=tuple(one.instrument for one in sighted if one.instrument))
        self._waiting.append((result, sighted))
        self._finish(answers)
        return result if self._waiting else self.finished[-1]

    def flush(self) -> list[Result]:
        """Finish the frames that still wait."""
        self._finish(self.marks.flush())
        return self.finished

    def lose_all(self) -> None:
        """For good, because the maps are gone."""
        self.marks.lose_all()
        self.labeller.memory = LabelMemory()
        self._lifter = Lifter()

    def export(self) -> Arrays:
        """The targets, regions and labels as plain arrays, for a saved map."""
        return self.marks.export() | self._lifter.export() | self.labeller.export()

    def restore(self, saved: Saved, restore_maps: Callable[[Saved], None] = lambda _: None) -> None:
        """`restore_maps` is called once this stage's part has been read, so that a corrupt file changes nothing."""
        targets, lifter = saved_targets(saved), Lifter.restored(saved)
        labels, coverage = self.labeller.saved_memory(saved), Coverage.restored(saved)
        restore_maps(saved)
        self.labeller.memory = labels
        self.marks.restore(targets, coverage)
        self._lifter = lifter

    def fixed_frame(self, robot: RobotPose | None) -> str:
        return robot.frame_id if robot else self._map_frame

    def _finish(self, answers: list[FrameTargets]) -> None:
        self.finished = []
        for answer in answers:
            sequences = [result.view.placement.sequence for result, _ in self._waiting]
            if answer.sequence not in sequences:  # the tracker failed on that frame
                continue
            index = sequences.index(answer.sequence)
            result, sighted = self._waiting[index]
            result = replace(result, targets=answer.targets, regions=answer.regions)
            del self._waiting[: index + 1]
            rig = result.pairing.rig if result.pairing else None
            self.finished.append(self._in_3d(result, answer, sighted, rig) if rig else result)

    def _in_3d(self, result: Result, marks: FrameTargets, sighted: list[Sighted], rig: Rig) -> Result:
        frame, surface, robot = result.frame, result.view.surface, result.robot_pose
        with timed(result.stage_ms, "locate"):
            targets, regions = self._lifter.lift(marks, surface, rig, result.view.placement.time_s, frame.stamp_ns)
            names = self.camera_frame(frame.frame_id), self.fixed_frame(robot)
            located = Located(targets, regions, None, *names, in_right_eye(rig, marks.targets, targets))
            if fixed := robot.estimate if robot else surface and surface.estimate:
                located = replace(located, camera_to_fixed=fixed.a_to_b, pose_covariance=fixed.covariance)
            located = measured(located, result, sighted, self._min_depth_m, with_marks=self.measures)
        return replace(result, located=located)
