"""Builds a recipe's network."""

import torch
from torch import Tensor, nn

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.training.light_network import LightNetwork
from stitch_inferencer_ros.training.recipes import Recipe


class Network(nn.Module):
    """Takes RGB in 0-1, so that its export needs no settings."""

    mean: Tensor
    std: Tensor

    def __init__(self, recipe: Recipe, classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))  # ImageNet's
        self.register_buffer("std", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))
        try:
            self.body = _body(recipe, classes)
        except (OSError, RuntimeError) as error:
            if not recipe.pretrained:
                raise
            raise InputError(
                f"{recipe.encoder}: its ImageNet weights could not be fetched ({type(error).__name__}); "
                "connect to Hugging Face once, or give --no-pretrained"
            ) from None

    def forward(self, images: Tensor) -> Tensor:
        return self.body((images - self.mean) / self.std)


def _body(recipe: Recipe, classes: int) -> nn.Module:
    if recipe.is_light:
        return LightNetwork(recipe.encoder, classes, recipe.pretrained)
    import segmentation_models_pytorch as smp

    weights = "imagenet" if recipe.pretrained else None
    return smp.create_model(recipe.architecture, recipe.encoder, encoder_weights=weights, classes=classes)
