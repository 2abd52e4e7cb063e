"""Settings as dotted keys, which is how `--set` and ROS name them."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from stitch_inferencer_ros.core.errors import InputError


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, given in nested.items():
        value = given.model_dump(exclude_unset=True) if isinstance(given, BaseModel) else given
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        level = nested
        for section in sections:
            level = level.setdefault(section, {})
            if not isinstance(level, dict):
                raise InputError(f"{key}: {section} was also given a value of its own")
        level[name] = value
    return nested
