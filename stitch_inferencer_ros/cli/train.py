"""`train tools` and `train anatomy`."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from stitch_inferencer_ros.cli.interrupts import Interrupts
from stitch_inferencer_ros.cli.options import DeviceOption, make_config
from stitch_inferencer_ros.cli.progress import with_progress
from stitch_inferencer_ros.config.runtime import RuntimeConfig
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.naming import naming
from stitch_inferencer_ros.training.recipes import ANATOMY_RECIPES, TOOL_RECIPES, Recipe

if TYPE_CHECKING:
    from stitch_inferencer_ros.training.tasks import Task

MODEL, CHECKPOINT, LOG = "model.onnx", "checkpoint.pt", "log.jsonl"

app = typer.Typer(help="Train a tool, port or anatomy segmenter.", no_args_is_help=True, rich_markup_mode=None)

Data = Annotated[Path, Argument(metavar="DATA", help="A folder with images/ and masks/ (or labels/), paired by stem.")]
Out = Annotated[Path, Option("--out", metavar="DIR", help=f"Gets {MODEL}, {CHECKPOINT} and {LOG}.")]
Validation = Annotated[Path | None, Option("--val", metavar="DIR", help="Like DATA. Default: DATA's last tenth.")]
Steps = Annotated[int | None, Option(min=1, help="How many batches to train on. Default: the preset's.")]
BatchSize = Annotated[int | None, Option(min=2, help="Default: the preset's.")]
InputSize = Annotated[
    tuple[int, int] | None, Option(metavar="WIDTH HEIGHT", help="Multiples of 32. Default: the preset's.")
]
LearningRate = Annotated[float | None, Option(min=0, help="Default: the preset's.")]
Pretrained = Annotated[bool, Option(help="Start from the encoder's ImageNet weights, fetched from Hugging Face.")]
Seed = Annotated[int, Option(min=0, help="Of the first weights and the augmentation.")]
Threads = Annotated[int, Option(help="CPU threads for the network. With 0, one per core, up to eight.")]
Resume = Annotated[bool, Option("--resume", help="Go on from the checkpoint in the output folder.")]


@app.command()
def tools(
    data: Data,
    out: Out,
    val: Validation = None,
    preset: Annotated[
        str, Option(metavar="|".join(TOOL_RECIPES), help="The bundled model's recipe, or the paper's U-Net.")
    ] = "default",
    ports: Annotated[bool, Option("--ports", help="The masks show trocar ports: add no synthetic tools.")] = False,
    steps: Steps = None,
    batch_size: BatchSize = None,
    input_size: InputSize = None,
    learning_rate: LearningRate = None,
    pretrained: Pretrained = True,
    seed: Seed = 0,
    resume: Resume = False,
    device: DeviceOption = None,
    threads: Threads = 0,
) -> None:
    """Train a network for mask.tools.model or mask.port.model. Masks are non-zero on the tool or port."""
    from stitch_inferencer_ros.training.tasks import tools_task

    changes = {"steps": steps, "batch_size": batch_size, "input_size": input_size, "learning_rate": learning_rate}
    recipe = _recipe(TOOL_RECIPES, preset, changes | {"pretrained": pretrained, "seed": seed})
    _train(lambda: tools_task(data, val, recipe, ports, scratch=out), recipe, out, resume, _runtime(device, threads))
    print(f"Use it with --set mask.{'port' if ports else 'tools'}.model={out / MODEL}")


@app.command()
def anatomy(
    data: Data,
    out: Out,
    val: Validation = None,
    preset: Annotated[
        str, Option(metavar="|".join(ANATOMY_RECIPES), help="One of the paper's five segmenters.")
    ] = "unetplusplus",
    fold: Annotated[int | None, Option(min=1, max=5, help="CholecSeg8k: validate on this fold.")] = None,
    class_names: Annotated[str, Option(metavar="NAME,NAME", help="From class 0, the background.")] = "",
    steps: Steps = None,
    batch_size: BatchSize = None,
    input_size: InputSize = None,
    learning_rate: LearningRate = None,
    pretrained: Pretrained = True,
    seed: Seed = 0,
    resume: Resume = False,
    device: DeviceOption = None,
    threads: Threads = 0,
) -> None:
    """Train a segmenter for --model. Labels are class indices, 255 unlabelled; or DATA is CholecSeg8k."""
    from stitch_inferencer_ros.training.tasks import anatomy_task

    if fold and val:
        raise InputError("--fold and --val both choose the validation images: give one")
    changes = {"steps": steps, "batch_size": batch_size, "input_size": input_size, "learning_rate": learning_rate}
    recipe = _recipe(ANATOMY_RECIPES, preset, changes | {"pretrained": pretrained, "seed": seed})
    names = [name.strip() for name in class_names.split(",")] if class_names else []
    _train(
        lambda: anatomy_task(data, val, fold, names, recipe, scratch=out),
        recipe,
        out,
        resume,
        _runtime(device, threads),
    )
    print(f"Use it with --model {out / MODEL}")


def _recipe(presets: Mapping[str, Recipe], preset: str, changes: Mapping[str, Any]) -> Recipe:
    if preset not in presets:
        raise InputError(f"--preset: expected one of {', '.join(presets)} (got {preset!r})")
    recipe = replace(presets[preset], **{name: value for name, value in changes.items() if value is not None})
    if any(side % 32 or not 64 <= side <= 4096 for side in recipe.input_size):
        raise InputError(f"--input-size: expected multiples of 32, from 64 to 4096 (got {recipe.input_size})")
    return recipe


def _runtime(device: str | None, threads: int) -> RuntimeConfig:
    return make_config(None, None, None, device, extra={"runtime.threads": threads}).runtime


def _train(read_task: Callable[[], "Task"], recipe: Recipe, out: Path, resume: bool, runtime: RuntimeConfig) -> None:
    from stitch_inferencer_ros.runtime.devices import require, torch_device

    _prepare_folder(out, resume)
    task = read_task()
    require("segmentation_models_pytorch", "train")
    device = torch_device(runtime, "train")
    from stitch_inferencer_ros.training.trainer import Trainer

    trainer = Trainer(task, recipe, device, out / CHECKPOINT)
    with Interrupts() as interrupts, (out / LOG).open("a") as log:
        steps_left = max(0, recipe.steps - trainer.step)
        for report in interrupts.until(with_progress(trainer.train(), steps_left, f"Training on {device}")):
            if report:
                print(json.dumps(report._asdict()), file=log, flush=True)
                dice = _dice_text(report.validation_dice)
                print(f"step {report.step} of {recipe.steps}: loss {report.loss:.3f}, {dice}", flush=True)
    if interrupts.received:
        trainer.save()
        print(f"Stopped after step {trainer.step}. Add --resume to go on.")
        raise typer.Exit(128 + interrupts.received)
    print(f"{out / MODEL}: {_dice_text(trainer.export(out / MODEL))}")


def _prepare_folder(out: Path, resume: bool) -> None:
    if resume and not (out / CHECKPOINT).is_file():
        raise InputError(f"{out / CHECKPOINT}: no checkpoint to resume from")
    if not resume and any((out / name).exists() for name in (CHECKPOINT, MODEL)):
        raise InputError(f"{out}: it holds an earlier training: add --resume, or choose another folder")
    with naming(out):
        out.mkdir(parents=True, exist_ok=True)


def _dice_text(dice: float | None) -> str:
    return (
        "no validation Dice, since those images show only background" if dice is None else f"validation Dice {dice:.3f}"
    )
