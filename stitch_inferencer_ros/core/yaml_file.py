"""Reads a settings file. It needs only PyYAML, because `ros2 launch` calls it with the system's Python."""

from pathlib import Path
from typing import Any

import yaml

from stitch_inferencer_ros.core.errors import InputError


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected settings as `key: value`")
    return content
