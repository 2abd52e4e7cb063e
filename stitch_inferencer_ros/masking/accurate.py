"""The `accurate` tool model: all of DINOv2-small as published, and our decoder."""

from safetensors.torch import load_file

from stitch_inferencer_ros.masking.architectures import ACCURATE_DECODER_FILE, TEACHER
from stitch_inferencer_ros.masking.tool_network import ToolNetwork

_INPUT_SIZE = (448, 352)  # a sixth larger than in training, which sharpens the outlines


def build() -> ToolNetwork:
    network = ToolNetwork(TEACHER, _INPUT_SIZE)
    network.encoder.load_published()
    network.decoder.load_state_dict(load_file(ACCURATE_DECODER_FILE))
    return network
