"""A strict, bounded YAML reader. It needs only PyYAML, because `ros2 launch` calls it with the system's Python.

Every scalar but null stays text, for the reader that knows its type to convert: YAML's own guesses make 208 of `0320`
and false of `no`. A repeated section is merged, and a key with two different values is refused.
"""

from pathlib import Path
from typing import Any

import yaml

from stitch_inferencer_ros.core.errors import InputError

MAX_BYTES = 256 * 2**10
MAX_DEPTH = 16
MAX_VALUES = 10_000  # with aliases expanded
_CHARACTERS_PER_VALUE = 256  # a longer text counts as several values

_TAG = "tag:yaml.org,2002:"
_KNOWN_TAGS = {
    _TAG + name
    for name in ("map", "seq", "python/tuple", "str", "int", "float", "bool", "timestamp", "value", "null", "merge")
}


def read_mapping(path: Path, scale: int = 1) -> dict[str, Any]:
    content = read_yaml(path, scale) or {}
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of `key: value`")
    return content


def read_yaml(path: Path, scale: int = 1) -> Any:
    """Dicts, lists, texts and None. `scale` multiplies the limits on size, for files of data."""
    data = read_bounded(path, scale)
    try:
        return parse_yaml(data, scale)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_bounded(path: Path, scale: int = 1) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(scale * MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > scale * MAX_BYTES:
        raise InputError(f"{path}: over the size limit of {scale * MAX_BYTES // 2**10} KiB")
    return data


def parse_yaml(text: str | bytes, scale: int = 1) -> Any:
    try:
        root = _Loader(text, scale * MAX_VALUES).get_single_node()
        return root and _Builder(scale * MAX_VALUES).build(root)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # the last two from escapes beyond Unicode
        raise InputError(f"not valid YAML: {_described(error)}") from None


class _Limits:
    def __init__(self, max_values: int) -> None:
        self._max_values = max_values
        self._values = 0

    def count(self, depth: int, characters: int = 0) -> None:
        self._values += 1 + characters // _CHARACTERS_PER_VALUE
        if self._values > self._max_values:
            raise InputError(f"over the limit of {self._max_values} values, with aliases expanded")
        if depth > MAX_DEPTH:
            raise InputError(f"nested deeper than the limit of {MAX_DEPTH} levels")


class _Loader(yaml.SafeLoader):
    """Stops parsing at the limits."""

    def __init__(self, text: str | bytes, max_values: int) -> None:
        super().__init__(text)
        self._limits = _Limits(max_values)
        self._depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._limits.count(self._depth)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


class _Builder:
    """Turns PyYAML's nodes into plain values, expanding aliases up to the limits."""

    def __init__(self, max_values: int) -> None:
        self._limits = _Limits(max_values)

    def build(self, node: yaml.Node, key: str = "", depth: int = 0) -> Any:
        """`key` is the dotted path to the node."""
        self._limits.count(depth, len(key) + len(node.value))
        if node.tag not in _KNOWN_TAGS:
            raise InputError(f"line {node.start_mark.line + 1}: the tag {node.tag:.60} is not supported")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, key, depth + 1) for item in node.value]
        return None if node.tag == _TAG + "null" else node.value

    def _mapping(self, node: yaml.MappingNode, above: str, depth: int) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, value_node in node.value:
            name, line = name_node.value, name_node.start_mark.line + 1
            if not isinstance(name, str):
                raise InputError(f"line {line}: a key must be a name, not a list or a section")
            key = f"{above}.{name}" if above else name
            value = self.build(value_node, key, depth + 1)
            if name_node.tag != _TAG + "merge":
                own[name] = _merged(own.get(name), value, key, line)
                continue
            for section in value if isinstance(value, list) else [value]:
                if not isinstance(section, dict):
                    raise InputError(f"line {line}: `<<` must name a section")
                inherited = section | inherited
        return inherited | own


def _merged(first: Any, second: Any, key: str, line: int) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {name: _merged(first.get(name), value, f"{key}.{name}", line) for name, value in second.items()}
    if first is not None and second is not None and first != second:
        raise InputError(f"line {line}: {key:.200} is given twice, with different values")
    return first if second is None else second


def _described(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {', '.join(filter(None, (error.context, error.problem))):.200}"
    return str(error).partition("\n")[0]
