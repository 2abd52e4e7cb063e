"""The base of every group of settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Settings are also ROS parameters, so they are booleans, numbers, strings or lists of one of these, never None.

    The docstring under a field is its description, in the reference and in `ros2 param describe`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


# `Field(json_schema_extra=ADJUSTABLE)` marks a setting that may change while a node runs.
ADJUSTABLE: dict[str, Any] = {"adjustable": True}
