"""Kornia's LightGlue, cut into stages with fixed shapes.

LightGlue stops early when it is confident. A fixed graph cannot, so each stage returns that confidence to the caller.
"""

import re
from typing import Any

import torch
from kornia.feature import LightGlue
from kornia.feature.lightglue import CrossBlock
from torch import Tensor, nn
from torch.nn import functional

from stitch_inferencer_ros.runtime.loaded_model import refusing
from stitch_inferencer_ros.runtime.weights import LIGHTGLUE, find_weights

DESCRIPTOR_LENGTH = 128
LAYERS_PER_STAGE = 3  # consecutive video frames rarely need more than the first stage
IGNORED = -1e4  # added to the logits of padding; fits in 16 bits

# A keypoint table has one row per keypoint. Rows of zeros pad it.
POSITION, PRESENT, DESCRIPTOR = slice(0, 2), 2, slice(3, None)
TABLE_WIDTH = 3 + DESCRIPTOR_LENGTH


def keypoint_table(points: Tensor, descriptors: Tensor, width: int, height: int) -> Tensor:
    """From N x 2 pixels and N x 128 descriptors to N x 131. Positions run from -1 to 1 along the longer side."""
    x, y = points[:, :1] - width / 2, points[:, 1:] - height / 2
    half_side = max(width, height) / 2
    return torch.cat([x / half_side, y / half_side, torch.ones_like(x), descriptors], dim=1)


def load_lightglue() -> LightGlue:
    path = find_weights(LIGHTGLUE)
    glue = LightGlue(features=None, input_dim=DESCRIPTOR_LENGTH, flash=False)  # flash would force 16 bits
    with refusing(path, "not the weights of LightGlue for ALIKED"):
        released = torch.load(path, map_location="cpu", weights_only=True)
        renamed = {re.sub(r"^(\w+_attn)\.(\d)", r"transformers.\2.\1", name): w for name, w in released.items()}
        glue.load_state_dict({"confidence_thresholds": glue.confidence_thresholds} | renamed)
    return glue.eval().requires_grad_(False)


def split_into_stages(glue: LightGlue, dtype: torch.dtype) -> list["MatchStage"]:
    return [MatchStage(glue, first, dtype) for first in range(0, glue.conf.n_layers, LAYERS_PER_STAGE)]


class MatchStage(nn.Module):
    def __init__(self, glue: LightGlue, first_layer: int, dtype: torch.dtype) -> None:
        super().__init__()
        last = first_layer + LAYERS_PER_STAGE - 1
        self.dtype = dtype
        self.embed = glue.input_proj.to(dtype) if first_layer == 0 else None
        self.encode_position = glue.posenc  # stays in 32 bits
        self.layers: Any = glue.transformers[first_layer : last + 1].to(dtype)
        self.assignment: Any = glue.log_assignment[last].to(dtype)
        heads: Any = glue.token_confidence
        self.token_confidence = heads[last].token.to(dtype) if last < len(heads) else None
        self.min_token_confidence = glue.confidence_threshold(last)

    def forward(self, tables: Tensor, tokens: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Takes two keypoint tables, 2 x N x 131, and the tokens of the stage before.

        Returns its own tokens; for each row of the first table, its match's row and the confidence in that, which is
        0 unless the match is mutual; and the share of keypoints that further layers would not change.
        """
        present = tables[..., PRESENT]
        bias = (1 - present) * IGNORED
        attention_bias = bias.to(self.dtype)[:, None, None]
        encoding = self.encode_position(tables[..., POSITION]).to(self.dtype)
        x = self.embed(tables[..., DESCRIPTOR].to(self.dtype)) if self.embed else tokens
        for layer in self.layers:
            x = _cross_attend(layer.cross_attn, layer.self_attn(x, encoding, attention_bias), attention_bias)
        assert x is not None
        matches, confidence = self._assign(x, bias)
        confident = (
            present * (self.token_confidence(x)[..., 0] >= self.min_token_confidence)
            if self.token_confidence
            else present
        )
        return x, matches, confidence, (confident.sum() / present.sum())[None]

    def _assign(self, x: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        projected = self.assignment.final_proj(x).float() / x.shape[-1] ** 0.25
        similarity = projected[0] @ projected[1].T + bias[0, :, None] + bias[1]
        matchable = functional.logsigmoid(self.assignment.matchability(x).float())
        by_column = similarity.T.contiguous().log_softmax(1).T  # a softmax across rows is slow on a GPU
        scores = similarity.log_softmax(1) + by_column + matchable[0] + matchable[1].T
        best, matches = scores.max(1)
        chosen_by = scores.argmax(0)
        mutual = chosen_by[matches] == torch.arange(len(matches), device=x.device)
        return matches, best.exp() * mutual


def _cross_attend(block: CrossBlock, x: Tensor, bias: Tensor) -> Tensor:
    """Both directions as one batch: flipping it puts each image opposite the other."""
    keys, values = (to(x).unflatten(-1, (block.heads, -1)).transpose(1, 2) for to in (block.to_qk, block.to_v))
    message = functional.scaled_dot_product_attention(keys.flip(0), keys, values, bias).flip(0)
    return x + block.ffn(torch.cat([x, block.to_out(message.transpose(1, 2).flatten(2))], dim=-1))
