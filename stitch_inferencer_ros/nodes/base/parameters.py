"""Settings as ROS parameters."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from stitch_inferencer_ros.config import Config, load_config
from stitch_inferencer_ros.config.loading import SETTINGS, changed, parse_assignments, settings_of
from stitch_inferencer_ros.config.section import ADJUSTABLE
from stitch_inferencer_ros.core.errors import InputError

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")
_ARRAY_TYPES = {
    int: Parameter.Type.INTEGER_ARRAY,
    float: Parameter.Type.DOUBLE_ARRAY,
    str: Parameter.Type.STRING_ARRAY,
}


def config_of(values: Mapping[str, Any]) -> Config:
    """From parameters' values, any of which may be given as the text of a launch argument."""
    ours = {key: value for key, value in values.items() if not key.startswith(_ROS_OWN)}
    texts = [f"{key}={value}" for key, value in ours.items() if isinstance(value, str)]
    return load_config(settings=ours | parse_assignments(texts))


def keys_in(sections: Iterable[str]) -> list[str]:
    """The settings that have one of these names, or lie below one."""
    return [key for key in SETTINGS if any(f"{key}.".startswith(f"{section}.") for section in sections)]


class Parameters:
    """Declares the settings that one node reads, and keeps `config` up to date with them."""

    def __init__(self, node: Node, sections: Iterable[str]) -> None:
        # rclpy has no public way to read the overrides of parameters before they are declared.
        self.config = config_of({key: given.value for key, given in node._parameter_overrides.items()})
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
