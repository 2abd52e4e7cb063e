"""The authors' checkpoints are not ours to ship, so these tests write files of the same form."""

import cv2
import numpy as np
import pytest

from stitch_inferencer_ros.config import load_config
from stitch_inferencer_ros.core.frames import PORT, TOOL
from stitch_inferencer_ros.masking.masker import Masker
from stitch_inferencer_ros.phantom import Phantom

torch = pytest.importorskip("torch")
smp = pytest.importorskip("segmentation_models_pytorch")


def write_checkpoint(path, image, seed):
    """Returns what the published inference finds with it: stretched to 512 x 512, normalised, sigmoid over 0.5."""
    torch.manual_seed(seed)
    network = smp.Unet("tu-convnext_tiny", encoder_weights=None, classes=1).eval()
    normalised = (cv2.resize(image, (512, 512)) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        logits = network(torch.from_numpy(normalised).float().permute(2, 0, 1)[None])[0, 0]
        network.segmentation_head[0].bias -= logits.median()  # so that half of the pixels are found
    torch.save(network.state_dict(), path)
    return cv2.resize((logits - logits.median()).sigmoid().numpy(), image.shape[1::-1]) > 0.5


def test_the_paper_runs_both_released_checkpoints_unchanged(tmp_path, monkeypatch):
    image = Phantom((320, 180), scope_radius=1).frame(40).image
    tools = write_checkpoint(tmp_path / "convnext_tiny-unet-best.pt", image, seed=1)
    port = write_checkpoint(tmp_path / "convnext_tiny-unet-cholec80_port.pt", image, seed=2)
    monkeypatch.setenv("STITCH_INFERENCER_WEIGHTS", str(tmp_path))
    mask = Masker(load_config(settings={"preset": "paper", "runtime.device": "cpu"}))(image)
    expected = np.maximum(tools * TOOL, port * PORT)
    assert len(np.unique(expected)) == 3
    assert np.mean(mask == expected) > 0.99
