"""The `weights` command."""

from pathlib import Path
from typing import Annotated

import typer

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.runtime.weights import (
    DOWNLOAD_PAGES,
    FOLDER_VARIABLE,
    HUB_REPOSITORIES,
    download_weights,
    weights_folder,
)

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help=f"A folder to take to the robot. Default: {FOLDER_VARIABLE}, or the hub's cache."),
]


def weights(out: Out = None) -> None:
    """Fetch the weights of `paper` and `accurate` ahead of time, for a robot that is offline."""
    folder = out or weights_folder()
    present = {str(path.relative_to(folder)): path for path in folder.rglob("*")} if folder else {}
    failures = []
    for name in HUB_REPOSITORIES:
        try:
            typer.echo(f"{name}: {present.get(name) or download_weights(name, folder)}")
        except InputError as error:  # the others may be all that this user needs
            failures.append(error)
    if failures:
        raise failures[0]
    for name, page in DOWNLOAD_PAGES.items():
        advice = f"not fetched (non-commercial licence). Unless you give tool masks, download it from {page}"
        typer.echo(f"{name}: {present.get(name) or advice}")
    if out:
        typer.echo(f"To use this folder, set {FOLDER_VARIABLE}={out.resolve()}")
