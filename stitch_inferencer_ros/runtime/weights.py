"""Where published weights come from: a folder that the user names, or else their publisher's hub."""

import os
from pathlib import Path

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.runtime.devices import require
from stitch_inferencer_ros.runtime.loaded_model import one_line

FOLDER_VARIABLE = "STITCH_INFERENCER_WEIGHTS"

ALIKED = "aliked-n16.pth"
LIGHTGLUE = "aliked_lightglue.pth"
DINOV2 = "dinov2-small/model.safetensors"
TOOL_NETWORK = "convnext_tiny-unet-best.pt"
PORT_NETWORK = "convnext_tiny-unet-cholec80_port.pt"

HUB_REPOSITORIES = {ALIKED: "kornia/aliked", LIGHTGLUE: "kornia/lightglue", DINOV2: "facebook/dinov2-small"}
# These are for non-commercial use only, so users fetch them knowingly.
DOWNLOAD_PAGES = dict.fromkeys((TOOL_NETWORK, PORT_NETWORK), "https://github.com/JmeesInc/Stitch-seg/releases")


def weights_folder() -> Path | None:
    named = os.environ.get(FOLDER_VARIABLE)
    return Path(named).expanduser() if named else None


def find_weights(name: str) -> Path:
    """`name` is its path in a weights folder. With a folder named, the network is never touched."""
    found = local_weights(name)
    if found:
        return found
    folder = weights_folder()
    if name in HUB_REPOSITORIES:
        if folder is None:
            return download_weights(name)
        remedy = "run `stitch-inferencer weights`"
    else:
        remedy = f"download it from {DOWNLOAD_PAGES.get(name, 'its publisher')}"
    if folder is None:
        raise InputError(f"{name}: weights not found: {remedy} into a folder, and name that in {FOLDER_VARIABLE}")
    raise InputError(f"{name}: weights not found in {folder} ({FOLDER_VARIABLE}): {remedy} to put it there")


def local_weights(name: str) -> Path | None:
    """The file, if it is on this machine already."""
    folder = weights_folder()
    if folder:
        return folder / name if (folder / name).is_file() else None
    if name not in HUB_REPOSITORIES:
        return None
    require("huggingface_hub", f"finding {name}")
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(HUB_REPOSITORIES[name], Path(name).name)
    return Path(cached) if isinstance(cached, str) else None


def download_weights(name: str, folder: Path | None = None) -> Path:
    """Into the folder, or else into the hub's cache."""
    require("huggingface_hub", f"downloading {name}")
    from huggingface_hub import hf_hub_download

    repository, path = HUB_REPOSITORIES[name], Path(name)
    try:
        return Path(hf_hub_download(repository, path.name, local_dir=folder and folder / path.parent))
    except Exception as error:  # the hub's client raises those of its HTTP library too
        raise InputError(
            f"{name}: cannot get these weights from the Hugging Face repository {repository} ({one_line(error)}): "
            f"run `stitch-inferencer weights --out DIR` where that works, and name the folder in {FOLDER_VARIABLE}"
        ) from error
