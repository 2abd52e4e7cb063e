"""Options that several commands share."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from stitch_inferencer_ros.config import Config, load_config
from stitch_inferencer_ros.config.loading import parse_assignments

PresetOption = Annotated[
    str | None, Option("--preset", metavar="default|paper", help="Our settings, or the published method's.")
]
ConfigOption = Annotated[
    Path | None, Option("--config", metavar="FILE", help="Settings as YAML, or a shipped file's name.")
]
SetOption = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting, such as roi.kind=internal. Repeatable.")
]
DeviceOption = Annotated[str | None, Option("--device", metavar="auto|cpu|cuda", help="Where networks run.")]
ModelOption = Annotated[str | None, Option("--model", metavar="FILE", help="A segmenter to run on the ROI.")]
TopicOption = Annotated[
    str | None,
    Option("--topic", metavar="NAME", help="A bag's image topic or a video's stream number, if there are several."),
]
MasksOption = Annotated[
    Path | None,
    Option("--masks", metavar="DIR", help="Tool masks in place of the networks: PNGs with their frames' stems."),
]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace the results that are in the output folder.")]


def with_options_of(source: Callable[..., object], but: Collection[str] = ()) -> Callable[[Any], Any]:
    """Gives a command the parameters of `source`, in place of its `**options`."""

    def decorate(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        taken = [p.replace(kind=p.KEYWORD_ONLY) for p in inspect.signature(source).parameters.values()]
        parameters = [*own, *(parameter for parameter in taken if parameter.name not in but)]
        command.__signature__ = inspect.Signature(parameters)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def make_config(
    preset: str | None,
    config_file: Path | None,
    assignments: Sequence[str] | None,
    device: str | None,
    extra: Mapping[str, Any] | None = None,
    eye: str = "",
) -> Config:
    """The file, then `--set`, then the named flags. `extra` has a command's own flags, None where one is not given."""
    flags = {"preset": preset, "runtime.device": device, **(extra or {})}
    given = {key: value for key, value in flags.items() if value is not None}
    return load_config(config_file, parse_assignments(assignments or ()) | given, eye=eye)
