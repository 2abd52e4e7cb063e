"""Takes a recording and its poses to a settings file with the hand-eye transform and the delay."""

from dataclasses import replace

import numpy as np
import yaml

from stitch_inferencer_ros.cli.progress import with_progress
from stitch_inferencer_ros.cli.running.job import Job, set_up
from stitch_inferencer_ros.cli.running.marks import MarkFiles
from stitch_inferencer_ros.config.loading import changed
from stitch_inferencer_ros.config.poses import PosesConfig
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.core.rigid import pose_of
from stitch_inferencer_ros.io.atomic import write_atomically
from stitch_inferencer_ros.poses.calibration import MIN_FRAMES, Calibration, calibrate, trajectory_of
from stitch_inferencer_ros.poses.recorded import open_poses
from stitch_inferencer_ros.poses.viewpoints import Viewpoint
from stitch_inferencer_ros.runtime.threads import limit_threads

# The scene need not be tissue, and a tool network would mask much of any other.
_PICTURES_ALONE = {
    "poses.source": "",
    "mask.tools.model": "none",
    "segmentation.model": "",
    "stereo.stitch_right": False,
}
_FRAMES = {"base_frame", "hand_frame", "max_age_s"}


def calibrate_job(job: Job) -> str:
    """Returns the report."""
    limit_threads(job.config)
    config = job.config.poses
    poses = open_poses(PosesConfig(**config.model_dump(include={"source", *_FRAMES})), job.recording)
    assert poses
    first, viewpoints = _viewpoints(replace(job, config=changed(job.config, _PICTURES_ALONE)))
    camera_frame = job.config.stereo.camera_frame(first.frame_id)
    trajectory = trajectory_of(
        lambda time_s: poses.at(first.stamp_ns + round(time_s * 1e9), camera_frame),
        np.array([one.time_s for one in viewpoints]),
        config.max_age_s,
    )
    found = calibrate(viewpoints, trajectory)
    settings = config.model_dump(include=_FRAMES, exclude_defaults=True) | {
        "hand_eye": [round(number, 7) for number in pose_of(found.hand_eye.camera_to_hand)],
        "delay_s": round(float(found.hand_eye.delay_s), 5),
    }
    parameters = {"/**": {"ros__parameters": {f"poses.{key}": value for key, value in settings.items()}}}
    report = _report(found)
    comment = "".join(f"# {line}\n" for line in report)
    write_atomically(job.out, (comment + yaml.safe_dump(parameters, default_flow_style=None, width=120)).encode())
    return "\n".join([*report, f"Wrote {job.out}. Give it as --config, or as config:= to a launch."])


def _viewpoints(job: Job) -> tuple[Frame, list[Viewpoint]]:
    """With the frame from whose stamp their times count."""
    setup = set_up(job, MarkFiles(None, None))
    if not (setup.stereo and setup.stereo.rig):
        raise InputError("calibrate hand-eye needs the stereo calibration: add --calibration")
    first, viewpoints, cause = None, [], "light a textured scene, 4 to 10 cm from the scope"
    for result in with_progress(setup.stream(setup.pairs), setup.eyes[0].source.count, job.recording.name):
        if result.left and (surface := result.surface):
            first, cause = first or result.left.frame, surface.depth.fault or cause
            time_s, epoch = (result.left.frame.stamp_ns - first.stamp_ns) / 1e9, result.left.view.placement.epoch
            if surface.estimate and (viewpoint := Viewpoint.of(time_s, epoch, surface.estimate, surface.depth)):
                viewpoints.append(viewpoint)
    if not first or len(viewpoints) < MIN_FRAMES:
        raise InputError(
            f"{job.recording}: only {len(viewpoints)} of the {MIN_FRAMES} pairs needed have a depth: {cause}"
        )
    return first, viewpoints


def _report(found: Calibration) -> list[str]:
    pose, sigmas = pose_of(found.hand_eye.camera_to_hand), found.sigmas
    offset = ", ".join(f"{1000 * pose[axis]:.2f} +- {1000 * sigmas[3 + axis]:.2f}" for axis in range(3))
    quaternion = ", ".join(f"{number:.5f}" for number in pose[3:])
    turn = ", ".join(f"{number:.2f}" for number in np.degrees(sigmas[:3]))
    return [
        f"Residual  {1000 * found.residual_m:.2f} mm over {found.frames} pairs",
        f"Offset    {offset} mm",
        f"Rotation  {quaternion} (qx qy qz qw), +- {turn} degrees about the camera's x, y and z",
        f"Delay     {1000 * found.hand_eye.delay_s:.1f} +- {1000 * sigmas[6]:.1f} ms",
        f"Scale     {found.hand_eye.scale:.4f} +- {sigmas[7]:.4f} of the robot's metres in one of the pictures'",
    ]
