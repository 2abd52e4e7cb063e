"""The names and colours of a segmenter's classes."""

import colorsys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from PIL import ImageColor

from stitch_inferencer_ros.config.segmentation import SegmentationConfig
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import UNLABELLED

Colour: TypeAlias = tuple[int, int, int]

GOLDEN_TURN = 0.381966  # hues this far apart stay distinct, however many there are
_BACKGROUND = {"class_names": "background", "class_colours": "black"}


class Legend(NamedTuple):
    names: tuple[str, ...]
    colours: tuple[Colour, ...]


def unnamed(index: int) -> str:
    return f"class {index}"


def make_legend(config: SegmentationConfig, classes: int, stated: Mapping[str, Any] | None = None) -> Legend:
    """Take each list from the settings, else from what the model states, else generate it."""
    names = _listed("class_names", config, classes, stated or {}) or [unnamed(index) for index in range(classes)]
    colours = _listed("class_colours", config, classes, stated or {})
    try:
        rgb = [_as_rgb(colour) for colour in colours] or _default_colours(names)
    except (TypeError, ValueError) as error:
        raise InputError(f"{config.model}: its class_colours are not colours: {error}") from None
    return Legend(tuple(map(str, names)), tuple(rgb))


def legend_without_model(config: SegmentationConfig) -> Legend:
    return make_legend(config, len(config.class_names or config.class_colours) or UNLABELLED)


def legend_with_background(config: SegmentationConfig, maps: int, stated: Mapping[str, Any]) -> Legend:
    """For maps of which none is the background's. The model's own lists may leave that class out.

    The settings may not, since the live viewer reads them without the model.
    """
    whole = dict(stated)
    for key, background in _BACKGROUND.items():
        if len(getattr(config, key)) == maps:
            raise InputError(f"segmentation.{key}: the model has no map for class 0, so put `{background}` first")
        if isinstance(entries := stated.get(key), list | tuple) and len(entries) == maps:
            whole[key] = (background, *entries)
    return make_legend(config, maps + 1, whole)


def class_map_legend(config: SegmentationConfig, seen: int, stated: Mapping[str, Any]) -> Legend:
    """A class map does not show how many classes it has. Its names or colours do; it has at least the `seen` ones."""
    lists = (config.class_names, config.class_colours, stated.get("class_names"), stated.get("class_colours"))
    listed = next((len(entries) for entries in lists if entries and isinstance(entries, list | tuple)), 0)
    legend = make_legend(config, max(seen, listed), stated)
    return legend if listed else legend._replace(colours=tuple(map(_distinct_colour, range(UNLABELLED))))


def _listed(key: str, config: SegmentationConfig, classes: int, stated: Mapping[str, Any]) -> Sequence[Any]:
    configured = getattr(config, key)
    entries = configured or stated.get(key) or ()
    if entries and (not isinstance(entries, list | tuple) or len(entries) != classes):
        source = f"segmentation.{key}" if configured else f"{config.model}: {key}"
        raise InputError(f"{source}: expected a list of {classes}, one per class (got {entries!r})")
    return entries


def _as_rgb(colour: str | Sequence[int]) -> Colour:
    red, green, blue = ImageColor.getrgb(colour)[:3] if isinstance(colour, str) else bytes(colour)
    return red, green, blue


def _default_colours(names: Sequence[Any]) -> list[Colour]:
    """Black is not tinted, and the background's tint would pass for that of remembered tissue."""
    return [(0, 0, 0) if str(name).lower() == "background" else _distinct_colour(i) for i, name in enumerate(names)]


def _distinct_colour(index: int) -> Colour:
    hue = (0.55 + index * GOLDEN_TURN) % 1  # starts at blue, which tissue never is
    return _as_rgb([round(255 * channel) for channel in colorsys.hsv_to_rgb(hue, 0.8, 1.0)])
