"""A live, tool-free panorama for endoscopes, and any segmenter or tracker run on it.

`__all__` is the public Python API. Its names load on first use, because `ros2 launch` imports this package with a
Python that may have none of its dependencies.
"""

import os
from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stitch_inferencer_ros.config import Config, load_config
    from stitch_inferencer_ros.core.errors import InputError
    from stitch_inferencer_ros.core.frames import Frame
    from stitch_inferencer_ros.core.records import Result
    from stitch_inferencer_ros.core.spatial import Cloud, Depth, Instrument3D, Region3D, RobotPose, Surface
    from stitch_inferencer_ros.core.targets import Box, Instrument, Region, Target, Target3D, TargetState
    from stitch_inferencer_ros.core.views import Status
    from stitch_inferencer_ros.io.sources import open_source
    from stitch_inferencer_ros.pipeline import Pipeline
    from stitch_inferencer_ros.poses.recorded import open_poses
    from stitch_inferencer_ros.sensing.stereo_sources import open_stereo_source
    from stitch_inferencer_ros.stereo.calibration import read_calibration
    from stitch_inferencer_ros.stereo_pipeline import StereoPipeline, StereoResult
    from stitch_inferencer_ros.tracking.scene import Bookmark, Observation, Observations, Scene
    from stitch_inferencer_ros.tracking.tracker import Tracker

# ONNX Runtime would otherwise report its use to its maker, from a machine that holds patient video.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# A checkout has no generated msg/ and srv/; this finds them in the installed copy.
__path__ = extend_path(__path__, __name__)
__version__ = "0.2.0"
__all__ = [
    "Bookmark",
    "Box",
    "Cloud",
    "Config",
    "Depth",
    "Frame",
    "InputError",
    "Instrument",
    "Instrument3D",
    "Observation",
    "Observations",
    "Pipeline",
    "Region",
    "Region3D",
    "Result",
    "RobotPose",
    "Scene",
    "Status",
    "StereoPipeline",
    "StereoResult",
    "Surface",
    "Target",
    "Target3D",
    "TargetState",
    "Tracker",
    "load_config",
    "open_poses",
    "open_source",
    "open_stereo_source",
    "read_calibration",
]

_MODULES = (
    "core.errors",
    "core.frames",
    "core.views",
    "core.targets",
    "core.records",
    "core.spatial",
    "config",
    "tracking.scene",
    "tracking.tracker",
    "pipeline",
    "io.sources",
    "sensing.stereo_sources",
    "stereo.calibration",
    "poses.recorded",
    "stereo_pipeline",
)


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
