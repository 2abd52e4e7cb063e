"""Kornia's ALIKED, rearranged so that every shape is fixed and nothing is read back to the host."""

import torch
from kornia.feature import ALIKED
from kornia.feature.aliked.aliked import DeformableConv2d
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from stitch_inferencer_ros.runtime.loaded_model import refusing
from stitch_inferencer_ros.runtime.weights import ALIKED as ALIKED_WEIGHTS
from stitch_inferencer_ros.runtime.weights import find_weights

STRIDE = 32  # of the coarsest level


def load_aliked(max_keypoints: int) -> ALIKED:
    path = find_weights(ALIKED_WEIGHTS)
    aliked = ALIKED("aliked-n16", max_num_keypoints=max_keypoints)
    with refusing(path, "not the weights of ALIKED"):
        aliked.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
    return aliked.eval().requires_grad_(False)


class StaticAliked(nn.Module):
    """Takes over `aliked`. Its 128-channel map at full size is never built: the levels are sampled where needed."""

    def __init__(self, aliked: ALIKED, dtype: torch.dtype) -> None:
        super().__init__()
        for block in (aliked.block1, aliked.block2, aliked.block3, aliked.block4):
            block.conv1, block.bn1 = _fused(block.conv1, block.bn1), nn.Identity()
            block.conv2, block.bn2 = _fused(block.conv2, block.bn2), nn.Identity()
        self.dtype = dtype
        self.aliked = aliked.to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # In 16 bits, neighbouring scores would tie, and a tie is no keypoint.
        aliked.score_head[-1].float()
        self.window = nn.Buffer(_window(aliked.nms_radius))
        self.patch = nn.Buffer(_window(aliked.desc_head.kernel_size // 2))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From H x W x 3 uint8: K x 2 points in pixels, K flags for those that are keypoints, K x 128 descriptors."""
        height, width = image.shape[:2]
        pad_x, pad_y = -width % STRIDE, -height % STRIDE
        left, top = pad_x // 2, pad_y // 2
        batch = image.to(self.dtype)[None].permute(0, 3, 1, 2) / 255
        levels = self._levels(functional.pad(batch, (left, pad_x - left, top, pad_y - top), mode="replicate"))
        points, found = self._detect(self._scores(levels)[top : top + height, left : left + width])
        sampler = _Sampler(levels, (left, top), (width, height))
        return points, found, self._describe(sampler, points)

    def _levels(self, batch: Tensor) -> list[Tensor]:
        net = self.aliked
        x1 = net.block1(batch.contiguous(memory_format=torch.channels_last))
        x2 = net.block2(net.pool2(x1))
        x3 = net.block3(net.pool4(x2))
        x4 = net.block4(net.pool4(x3))
        return [net.gate(net.conv1(x1)), net.gate(net.conv2(x2)), net.gate(net.conv3(x3)), net.gate(net.conv4(x4))]

    def _scores(self, levels: list[Tensor]) -> Tensor:
        """The head's first layer is linear, so it can come before the upsampling, which then has 8 channels to do."""
        first, *middle, last = self.aliked.score_head
        weights = first.weight.chunk(len(levels), dim=1)
        total, *coarser = (functional.conv2d(level, weight) for level, weight in zip(levels, weights, strict=True))
        for part in coarser:
            total = total + functional.interpolate(part, total.shape[2:], mode="bilinear", align_corners=True)
        for layer in middle:
            total = layer(total)
        return last(total.float()).sigmoid()[0, 0]

    def _detect(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The best strict local maxima, refined by a soft argmax over their windows."""
        detector, width = self.aliked.dkd, scores.shape[1]
        radius = detector.radius
        is_peak = scores == functional.max_pool2d(scores[None, None], 2 * radius + 1, 1, radius)[0, 0]
        inner = (scores * is_peak)[radius:-radius, radius:-radius]
        best, index = inner.flatten().topk(min(detector.n_limit, inner.numel()))
        centres = torch.stack([index % inner.shape[1], index // inner.shape[1]], dim=1) + radius
        around = centres[:, None] + self.window
        windows = scores.flatten()[around[..., 1] * width + around[..., 0]]
        is_strict = (windows >= best[:, None]).sum(1) == 1
        threshold = torch.where(best[0] > detector.scores_th, detector.scores_th, scores.mean())
        shifts = ((windows / detector.temperature).softmax(1)[..., None] * self.window).sum(1)
        return centres + shifts, is_strict & (best > threshold)

    def _describe(self, sample: "_Sampler", points: Tensor) -> Tensor:
        """A patch around each keypoint says where to sample the features that make up its descriptor."""
        head = self.aliked.desc_head
        to_hidden, gate, to_offsets = head.offset_conv
        patches = sample(points.floor()[:, None] + self.patch).to(self.dtype).flatten(1)
        hidden = gate(functional.linear(patches, to_hidden.weight.permute(0, 2, 3, 1).flatten(1), to_hidden.bias))
        offsets = functional.linear(hidden, to_offsets.weight.flatten(1), to_offsets.bias)
        offsets = offsets.float().unflatten(1, (2, head.n_pos)).transpose(1, 2)
        features = sample(points[:, None] + offsets).to(self.dtype)
        features = functional.selu(functional.linear(features, head.sf_conv.weight.flatten(1)))
        return functional.normalize((features.flatten(1) @ head.agg_weights.flatten(0, 1)).float(), dim=1)


class _Sampler:
    """Unit-length features at K x N x 2 points of the unpadded image, and zeros outside it."""

    def __init__(self, levels: list[Tensor], origin: tuple[int, int], size: tuple[int, int]) -> None:
        self._levels = [level.float() for level in levels]  # the grid must have their type, and holds coordinates
        self._origin = origin
        self._size = size

    def __call__(self, points: Tensor) -> Tensor:
        padded_height, padded_width = self._levels[0].shape[2:]
        x, y = points[..., 0].clamp(0, self._size[0] - 1), points[..., 1].clamp(0, self._size[1] - 1)
        inside = (1 - (points - torch.stack([x, y], -1)).abs()).clamp(min=0)
        grid = torch.stack(
            [(x + self._origin[0]) / (padded_width - 1), (y + self._origin[1]) / (padded_height - 1)], -1
        )
        grid = 2 * grid[None] - 1
        features = torch.cat([functional.grid_sample(level, grid, align_corners=True)[0] for level in self._levels])
        return (functional.normalize(features, dim=0) * inside[..., 0] * inside[..., 1]).permute(1, 2, 0)


def _window(radius: int) -> Tensor:
    """The (x, y) offsets of a square window, row by row."""
    steps = torch.arange(-radius, radius + 1)
    return torch.cartesian_prod(steps, steps).flip(1)


def _fused(conv: nn.Module, norm: nn.Module) -> nn.Module:
    if isinstance(conv, DeformableConv2d):
        conv.regular_conv = _fused(conv.regular_conv, norm)  # type: ignore[assignment]
        return conv
    return fuse_conv_bn_eval(conv, norm)  # type: ignore[type-var, arg-type]
