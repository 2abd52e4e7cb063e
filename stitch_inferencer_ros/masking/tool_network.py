"""The architecture of both our tool models: DINOv2 says what is a tool, and a small CNN finds its outline."""

from collections.abc import Mapping
from typing import Final

import torch
from safetensors.torch import load_file
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from stitch_inferencer_ros.core.arrays import Size
from stitch_inferencer_ros.masking.architectures import Architecture
from stitch_inferencer_ros.runtime.loaded_model import refusing
from stitch_inferencer_ros.runtime.weights import DINOV2, find_weights

WIDTH: Final = 384  # of a token
_PATCH_PX: Final = 14
_PUBLISHED_GRID: Final = (37, 37)
_CONTEXT_WIDTH: Final = 128
_DETAIL_WIDTHS: Final = (16, 24, 48)  # at 1/2, 1/4 and 1/8 of the input
# From the names of the published file to timm's.
_RENAMES: Final = (
    ("embeddings.position_embeddings", "pos_embed"),
    ("embeddings.patch_embeddings.projection", "patch_embed.proj"),
    ("embeddings.", ""),
    ("encoder.layer", "blocks"),
    ("attention.output.dense", "attn.proj"),
    ("attention.attention.query", "attn.qkv"),
    ("layer_scale", "ls"),
    ("lambda1", "gamma"),
    ("layernorm", "norm"),
)


class ImageNetNormalisation(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def normalised(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


class ToolNetwork(nn.Module):
    """N x 3 x H x W RGB in 0-1 -> N x 1 x H/2 x W/2 logits."""

    def __init__(self, architecture: Architecture, input_size: Size) -> None:
        super().__init__()
        self.input_size = input_size
        self.encoder = Encoder(architecture, input_size)
        self.decoder = Decoder(len(architecture.blocks) * WIDTH)

    def forward(self, images: Tensor) -> Tensor:
        return self.decoder(images, self.encoder(images))


class Encoder(ImageNetNormalisation):
    """DINOv2-small, up to the last block that is read. N x 3 x H x W -> N x (blocks x WIDTH) x rows x columns."""

    def __init__(self, architecture: Architecture, input_size: Size) -> None:
        super().__init__()
        self._indices = [block - 1 for block in architecture.blocks]
        self._grid = columns, rows = architecture.grid(input_size)
        self._shape = (rows * _PATCH_PX, columns * _PATCH_PX)
        self.vit = VisionTransformer(
            self._shape,
            _PATCH_PX,
            num_classes=0,
            embed_dim=WIDTH,
            depth=max(architecture.blocks),
            num_heads=6,
            init_values=1.0,
        )

    def forward(self, images: Tensor) -> Tensor:
        resized = self.normalised(functional.interpolate(images, self._shape, mode="bilinear"))
        maps = self.vit.forward_intermediates(resized, self._indices, norm=True, intermediates_only=True)
        return torch.cat(maps, dim=1)  # type: ignore[arg-type]

    def load_published(self) -> None:
        file = find_weights(DINOV2)
        with refusing(file, "not DINOv2-small's weights"):
            published = load_file(file)
            weights = {}
            for name, tensor in published.items():
                if ".query." in name:
                    tensor = torch.cat([published[name.replace("query", part)] for part in ("query", "key", "value")])
                for old, new in _RENAMES:
                    name = name.replace(old, new)
                weights[name] = tensor
            self.load(weights, _PUBLISHED_GRID)

    def load(self, weights: Mapping[str, Tensor], grid: Size) -> None:
        """Takes the transformer's weights, made for `grid` (columns, rows). Further blocks are left out."""
        positions = resample_abs_pos_embed(weights["pos_embed"], list(self._grid[::-1]), list(grid[::-1]))
        self.vit.load_state_dict({name: weights[name] for name in self.vit.state_dict()} | {"pos_embed": positions})


class Decoder(nn.Module):
    def __init__(self, feature_width: int) -> None:
        super().__init__()
        half, quarter, eighth = _DETAIL_WIDTHS
        self.to_quarter = nn.Sequential(_convolution(3, half, stride=2), _convolution(half, quarter, stride=2))
        self.to_eighth = _convolution(quarter, eighth, stride=2)
        self.context = nn.Sequential(
            nn.Dropout2d(0.1),
            _convolution(feature_width, _CONTEXT_WIDTH, kernel=1),
            _convolution(_CONTEXT_WIDTH, _CONTEXT_WIDTH),
            _convolution(_CONTEXT_WIDTH, _CONTEXT_WIDTH, dilation=2),
        )
        self.at_eighth = _Merge(_CONTEXT_WIDTH, eighth)
        self.at_quarter = _Merge(eighth, quarter)
        self.head = nn.Sequential(nn.Conv2d(quarter, 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, images: Tensor, features: Tensor) -> Tensor:
        quarter = self.to_quarter(4 * (images - 0.5))
        eighth = self.at_eighth(self.context(features), self.to_eighth(quarter))
        return self.head(self.at_quarter(eighth, quarter))


class _Merge(nn.Module):
    def __init__(self, coarse_width: int, width: int) -> None:
        super().__init__()
        self.coarse = _convolution(coarse_width, width, kernel=1)
        self.mix = _convolution(width, width)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        shape = [int(side) for side in fine.shape[2:]]
        return self.mix(functional.interpolate(self.coarse(coarse), shape, mode="bilinear") + fine)


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
