"""Reads `config:=FILE`. Unlike `config.loading`, it needs only PyYAML and knows sections for single nodes."""

import json
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from stitch_inferencer_ros.core.yaml_file import read_mapping

EVERY_NODE = "/**"


class ConfigFile:
    """Plain settings, or ROS parameters under node names and wildcards. Values come out as launch arguments' texts."""

    def __init__(self, path: str) -> None:
        self._entries = list(_entries(read_mapping(Path(path)))) if path else []

    def settings_for(self, node: str = "") -> dict[str, str]:
        """For the node of this full name; without one, the settings that hold for every node."""
        return {key: text for pattern, key, text in self._entries if _matches(pattern, node)}

    def sections_for_none_of(self, nodes: Sequence[str]) -> list[str]:
        return sorted({pattern for pattern, *_ in self._entries if not any(_matches(pattern, node) for node in nodes)})


def _entries(level: Mapping[str, Any], pattern: str = EVERY_NODE, *above: str) -> Iterator[tuple[str, str, str]]:
    """Each value's node pattern, dotted key and text."""
    for name, value in level.items():
        if name == "ros__parameters" and isinstance(value, dict):
            yield from _entries(value, "/" + "/".join(part.strip("/") for part in above))
        elif isinstance(value, dict):
            yield from _entries(value, pattern, *above, str(name))
        elif value is not None:
            text = json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value)
            yield pattern, ".".join([*above, str(name)]), text


def _matches(pattern: str, node: str) -> bool:
    # A bare `stitch_node:` is meant for ours, although ROS would look for it outside any namespace.
    return pattern == EVERY_NODE or any(fnmatchcase(node, form) for form in (pattern, f"*{pattern}"))
