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
    from stitch_inferencer_ros.core.results import Result
    from stitch_inferencer_ros.core.targets import Box, Target, TargetState
    from stitch_inferencer_ros.core.views import Status
    from stitch_inferencer_ros.io.sources import open_source
    from stitch_inferencer_ros.pipeline import Pipeline
    from stitch_inferencer_ros.tracking.tracker import Tracker

# ONNX Runtime would otherwise report its use to its maker, from a machine that holds patient video.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# A checkout has no generated msg/ and srv/; this finds them in the installed copy.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"
__all__ = [
    "Box",
    "Config",
    "Frame",
    "InputError",
    "Pipeline",
    "Result",
    "Status",
    "Target",
    "TargetState",
    "Tracker",
    "load_config",
    "open_source",
]

_MODULES = (
    "core.errors",
    "core.frames",
    "core.views",
    "core.targets",
    "core.results",
    "config",
    "tracking.tracker",
    "pipeline",
    "io.sources",
)


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
