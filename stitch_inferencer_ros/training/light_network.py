"""The architecture of the bundled tool model, sized for two CPU cores."""

import timm
from torch import Tensor, nn
from torch.nn import functional

_CONTEXT_WIDTH = 192
_DECODER_WIDTHS = (128, 64, 32)  # at 1/16, 1/8 and 1/4 of the input


class LightNetwork(nn.Module):
    """An encoder's first three stages, a slim fourth for context, and a decoder that adds them up.

    N x 3 x H x W -> N x classes x H/2 x W/2. H and W are multiples of 32.
    """

    def __init__(self, encoder: str, classes: int, pretrained: bool) -> None:
        super().__init__()
        self.encoder = timm.create_model(encoder, pretrained=pretrained, features_only=True, out_indices=(1, 2, 3))
        for name, weights in self.encoder.named_parameters():
            # ImageNet's edges and textures serve as they are, and they are the slowest layers to train.
            weights.requires_grad = not (pretrained and name.startswith(("conv1", "bn1", "layer1")))
        skip_widths = self.encoder.feature_info.channels()[::-1]  # type: ignore[union-attr, operator]
        self.context = nn.Sequential(
            _convolution(skip_widths[0], _CONTEXT_WIDTH, stride=2),
            _convolution(_CONTEXT_WIDTH, _CONTEXT_WIDTH),
            _convolution(_CONTEXT_WIDTH, _CONTEXT_WIDTH, dilation=2),
        )
        coarse_widths = (_CONTEXT_WIDTH, *_DECODER_WIDTHS[:-1])
        self.decoder = nn.ModuleList(map(_Merge, coarse_widths, skip_widths, _DECODER_WIDTHS))
        self.head = nn.Sequential(nn.Conv2d(_DECODER_WIDTHS[-1], 4 * classes, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, images: Tensor) -> Tensor:
        skips = self.encoder(images)[::-1]
        features = self.context(skips[0])
        for merge, skip in zip(self.decoder, skips, strict=True):
            features = merge(features, skip)
        return self.head(features)


class _Merge(nn.Module):
    def __init__(self, coarse_width: int, skip_width: int, width: int) -> None:
        super().__init__()
        self.coarse = _convolution(coarse_width, width, kernel=1)
        self.skip = _convolution(skip_width, width, kernel=1)
        self.mix = _convolution(width, width)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.coarse(coarse), scale_factor=2.0, mode="bilinear")
        return self.mix(enlarged + self.skip(skip))


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
