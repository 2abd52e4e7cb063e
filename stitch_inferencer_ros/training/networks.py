"""Builds a recipe's network, with its first weights. Each takes RGB in 0-1, so that its export needs no settings."""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.masking.architectures import ACCURATE_DECODER_FILE, BUNDLED_FILE, STUDENT, shipped
from stitch_inferencer_ros.masking.tool_network import ImageNetNormalisation, ToolNetwork
from stitch_inferencer_ros.runtime.quantised import read_weights
from stitch_inferencer_ros.training.recipes import Recipe


def build_network(recipe: Recipe, classes: int) -> nn.Module:
    if recipe.ours is None:
        return _SmpNetwork(recipe, classes)
    network = ToolNetwork(recipe.ours, recipe.input_size)
    if recipe.start == "bundled":
        _load_bundled(network)
    elif recipe.pretrained:
        network.encoder.load_published()
    if recipe.start == "teacher":
        network.decoder.load_state_dict(load_file(shipped(ACCURATE_DECODER_FILE)))
    return network


def _load_bundled(network: ToolNetwork) -> None:
    weights = read_weights(shipped(BUNDLED_FILE))

    def under(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): torch.tensor(weights[name]) for name in weights if name.startswith(prefix)}

    network.encoder.load(under("encoder.vit."), STUDENT.grid(STUDENT.input_size))
    network.decoder.load_state_dict(under("decoder."))


class _SmpNetwork(ImageNetNormalisation):
    def __init__(self, recipe: Recipe, classes: int) -> None:
        import segmentation_models_pytorch as smp

        super().__init__()
        weights = "imagenet" if recipe.pretrained else None
        try:
            self.body = smp.create_model(recipe.architecture, recipe.encoder, encoder_weights=weights, classes=classes)
        except (OSError, RuntimeError) as error:
            if not recipe.pretrained:
                raise
            raise InputError(
                f"{recipe.encoder}: its ImageNet weights could not be fetched ({type(error).__name__}); "
                "connect to Hugging Face once, or give --no-pretrained"
            ) from None

    def forward(self, images: Tensor) -> Tensor:
        return self.body(self.normalised(images))
