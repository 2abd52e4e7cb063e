"""Settings as ROS parameters."""

import sys
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from stitch_inferencer_ros.config import Config, load_config
from stitch_inferencer_ros.config.loading import ROS_OWN, SETTINGS, changed, parse_texts, settings_of
from stitch_inferencer_ros.config.section import ADJUSTABLE
from stitch_inferencer_ros.core.config_file import ConfigFile, as_text
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.yaml_file import parse_yaml
from stitch_inferencer_ros.io.naming import naming

_ARRAY_TYPES = {
    int: Parameter.Type.INTEGER_ARRAY,
    float: Parameter.Type.DOUBLE_ARRAY,
    str: Parameter.Type.STRING_ARRAY,
}


def config_of(node: Node, ros_arguments: Sequence[str]) -> Config:
    """From `-p` and `--params-file`, in their order. ROS's own reading guesses types, and takes `0320` for octal."""
    texts: dict[str, str] = {}
    for option, value in pairwise(ros_arguments):
        if option == "--params-file":
            texts |= ConfigFile(value).settings_for(node.get_fully_qualified_name())
        elif option in ("-p", "--param"):
            name, _, written = value.partition(":=")
            addressee, _, key = name.rpartition(":")
            if addressee in ("", node.get_name()):
                with naming(key):
                    parsed = parse_yaml(written)
                texts[key] = written if parsed is None else as_text(parsed)
    return load_config(settings=parse_texts({key: text for key, text in texts.items() if not key.startswith(ROS_OWN)}))


def keys_in(sections: Iterable[str]) -> list[str]:
    """The settings that have one of these names, or lie below one."""
    return [key for key in SETTINGS if any(f"{key}.".startswith(f"{section}.") for section in sections)]


class Parameters:
    """Declares the settings that one node reads, and keeps `config` up to date with them."""

    def __init__(self, node: Node, sections: Iterable[str], ros_arguments: Sequence[str]) -> None:
        self.config = config_of(node, ros_arguments)
        values = settings_of(self.config)
        for key in keys_in(sections):
            _declare(node, key, values[key])
        node.add_pre_set_parameters_callback(lambda parameters: [_widened(parameter) for parameter in parameters])
        node.add_on_set_parameters_callback(self._check)
        node.add_post_set_parameters_callback(self._apply)

    def _changed(self, parameters: list[Parameter]) -> Config:
        return changed(self.config, {given.name: given.value for given in parameters if given.name in SETTINGS})

    def _check(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            self._changed(parameters)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _apply(self, parameters: list[Parameter]) -> None:
        self.config = self._changed(parameters)


def _declare(node: Node, key: str, value: Any) -> None:
    field = SETTINGS[key]
    descriptor = _descriptor(field)
    if value == []:  # rclpy would take it for a list of bytes
        element = get_args(field.annotation)[0]
        node.declare_parameter(key, _ARRAY_TYPES.get(element, Parameter.Type.STRING_ARRAY), descriptor, True)
        node._parameters[key] = Parameter(key, Parameter.Type(descriptor.type), [])
    else:
        node.declare_parameter(key, value, descriptor, ignore_override=True)


def _descriptor(field: FieldInfo) -> ParameterDescriptor:
    adjustable = field.json_schema_extra == ADJUSTABLE
    constraints = [] if adjustable else ["Read at start: launch again to change it."]
    if get_origin(field.annotation) is Literal:
        constraints.append(f"One of {', '.join(map(repr, get_args(field.annotation)))}.")
    descriptor = ParameterDescriptor(
        description=field.description or "", read_only=not adjustable, additional_constraints=" ".join(constraints)
    )
    low, high = _bound(field, "ge", "gt"), _bound(field, "le", "lt")
    if field.annotation is float and (low, high) != (None, None):
        low, high = -sys.float_info.max if low is None else low, sys.float_info.max if high is None else high
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
    if field.annotation is int and (low, high) != (None, None):
        low, high = -sys.maxsize if low is None else low, sys.maxsize if high is None else high
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
    return descriptor


def _bound(field: FieldInfo, *names: str) -> Any:
    return next((getattr(rule, name) for rule in field.metadata for name in names if hasattr(rule, name)), None)


def _widened(parameter: Parameter) -> Parameter:
    """`30` where `30.0` is meant."""
    field = SETTINGS.get(parameter.name)
    if field and field.annotation is float and parameter.type_ == Parameter.Type.INTEGER:
        return Parameter(parameter.name, value=float(parameter.value))
    return parameter
