"""Builds a `Config` from a file and from single settings."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_origin

import yaml
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from stitch_inferencer_ros.config.keys import flatten, nest
from stitch_inferencer_ros.config.root import Config
from stitch_inferencer_ros.config.section import Section
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.yaml_file import read_mapping


def _fields(section: type[Section], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from _fields(type(field.default), f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", field


SETTINGS: Mapping[str, FieldInfo] = dict(_fields(Config))


def load_config(file: Path | str | None = None, settings: Mapping[str, Any] | None = None) -> Config:
    """The preset, then the file, then the settings (dotted keys): each overrides the one before."""
    flat = (read_settings(Path(file)) if file else {}) | flatten(settings or {})
    _refuse_unknown(flat)
    try:
        return Config.model_validate(nest(flat))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(part for part in problem["loc"] if isinstance(part, str))
        raise InputError(f"{key}: {problem['msg']} (got {problem['input']!r})") from None


def settings_of(config: Config) -> dict[str, Any]:
    return flatten(config.model_dump(mode="json"))


def changed(config: Config, settings: Mapping[str, Any]) -> Config:
    return load_config(settings=settings_of(config) | dict(settings))


def read_settings(file: Path) -> dict[str, Any]:
    """Dotted keys from a YAML file: plain, or a ROS parameter file with everything under `/**`."""
    content = read_mapping(file)
    # A section whose entries are all commented out reads as None.
    flat = {key.removeprefix("/**.ros__parameters."): v for key, v in flatten(content).items() if v is not None}
    _refuse_unknown(flat, f"{file}: ")
    return flat


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Dotted keys from `KEY=VALUE` texts. Lists are written as in YAML; validation converts the rest."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"{assignment}: expected KEY=VALUE")
        _refuse_unknown([key])
        try:
            settings[key] = yaml.safe_load(text) if get_origin(SETTINGS[key].annotation) is tuple else text
        except yaml.YAMLError:
            raise InputError(f"{key}: expected a list such as [1, 2] (got {text!r})") from None
    return settings


def _refuse_unknown(keys: Iterable[str], where: str = "") -> None:
    for key in keys:
        if key not in SETTINGS:
            hint = "".join(f"; did you mean {close}?" for close in difflib.get_close_matches(key, SETTINGS, 1))
            raise InputError(f"{where}{key}: no such setting{hint}")
