"""Checkpoints of segmentation-models-pytorch. They hold weights only, so the network has to be built around them."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from stitch_inferencer_ros.config.runtime import ModelConfig
from stitch_inferencer_ros.errors import InputError
from stitch_inferencer_ros.runtime.devices import require
from stitch_inferencer_ros.runtime.loaded_model import METADATA_KEYS

# The architectures and encoders of the paper's mask networks and segmenters.
PAPER_NETWORKS = (
    ("Unet", "tu-convnext_tiny"),
    ("Unet", "tu-convnext_base"),
    ("UnetPlusPlus", "tu-convnext_base"),
    ("UPerNet", "tu-convnext_base"),
    ("Segformer", "mit_b5"),
    ("DeepLabV3Plus", "resnet101"),
    ("Unet", "tu-hrnet_w32"),
)
HEAD = "segmentation_head.0.weight"


def load_smp(path: Path, config: ModelConfig) -> tuple[nn.Module, dict[str, Any]]:
    """The network and what the checkpoint states. `path` may be the folder that `save_pretrained` wrote."""
    require("segmentation_models_pytorch", str(path))
    if (path / "config.json").is_file():
        import segmentation_models_pytorch as smp

        return smp.from_pretrained(str(path), encoder_weights=None).eval(), {}
    checkpoint = _read(path)
    weights = _find_weights(checkpoint)
    if weights is None:
        raise InputError(f"{path}: holds no smp weights; export the model, or build it in a `module:factory`")
    architecture = config.architecture or checkpoint.get("architecture", "")
    encoder = config.encoder or checkpoint.get("encoder", "")
    network = _build(path, weights, architecture, encoder)
    network.load_state_dict(weights)
    return network.eval(), {key: checkpoint[key] for key in METADATA_KEYS if key in checkpoint}


def _read(path: Path) -> Any:
    if path.is_dir():
        raise InputError(f"{path}: a folder, and not one that smp's `save_pretrained` wrote")
    if path.suffix.lower() == ".safetensors":
        from safetensors.torch import load_file

        return load_file(path)
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(f"{path}: corrupt, or holds Python objects besides weights: save the `state_dict()`") from None


def _find_weights(checkpoint: Any) -> dict[str, Tensor] | None:
    """Trainers nest the state dict under a key of their own, and wrappers put a prefix on its names."""
    if not isinstance(checkpoint, Mapping):
        return None
    for key in checkpoint:
        if str(key).endswith(HEAD):
            prefix = key.removesuffix(HEAD)
            return {name.removeprefix(prefix): value for name, value in checkpoint.items() if name.startswith(prefix)}
    return next(filter(None, map(_find_weights, checkpoint.values())), None)


def _build(path: Path, weights: dict[str, Tensor], architecture: str, encoder: str) -> nn.Module:
    import segmentation_models_pytorch as smp

    named = bool(architecture and encoder)
    for candidate in [(architecture, encoder)] if named else PAPER_NETWORKS:
        with torch.device("meta"):  # shapes only
            outline = smp.create_model(*candidate, encoder_weights=None, classes=len(weights[HEAD])).state_dict()
        misfits = [name for name in outline if name not in weights or weights[name].shape != outline[name].shape]
        misfits += [name for name in weights if name.startswith(("encoder.", "decoder.")) and name not in outline]
        if not misfits:
            for extra in weights.keys() - outline.keys():  # such as a training wrapper's loss or auxiliary head
                del weights[extra]
            return smp.create_model(*candidate, encoder_weights=None, classes=len(weights[HEAD]))
    if named:
        raise InputError(f"{path}: not the weights of an smp {architecture} on {encoder}: {misfits[0]} does not fit")
    raise InputError(f"{path}: none of the paper's networks: set this model's `architecture` and `encoder`")
