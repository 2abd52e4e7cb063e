"""NeuFlow v2, from the user's clone of it."""

import importlib
import sys
from pathlib import Path

import numpy as np

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.arrays import Array, Image, Size
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.runtime.devices import torch_device
from stitch_inferencer_ros.runtime.loaded_model import refusing

WEIGHTS = "neuflow_mixed.pth"
INPUT_SIZE = (768, 432)  # the size that its authors run it at
OTHER_WAY = "or set align.flow_source=dis"


class NeuFlow:
    def __init__(self, config: Config) -> None:
        folder = Path(config.align.neuflow_folder).expanduser().resolve()
        if not config.align.neuflow_folder or not (folder / WEIGHTS).is_file():
            raise InputError(
                "the flow filter needs NeuFlow v2: set align.neuflow_folder to a clone of "
                f"github.com/neufieldrobotics/NeuFlow_v2 that holds {WEIGHTS}, {OTHER_WAY}"
            )
        self._device = torch_device(config.runtime, f"NeuFlow v2 ({OTHER_WAY})")
        import torch

        half = self._device.type == "cuda" and config.runtime.half_precision
        self._dtype = torch.half if half else torch.float
        sys.path.append(str(folder))
        with refusing(str(folder), f"NeuFlow v2 cannot start (mend that, {OTHER_WAY})"):
            self._model = importlib.import_module("NeuFlow.neuflow").NeuFlow()
            self._model.load_state_dict(torch.load(folder / WEIGHTS, map_location="cpu", weights_only=True)["model"])
            self._model.to(self._device, self._dtype).eval().requires_grad_(False)
            self._model.init_bhwd(1, INPUT_SIZE[1], INPUT_SIZE[0], self._device, amp=half)
        self.backend = f"NeuFlow v2 on {self._device.type}"

    def working_size(self, frame_size: Size) -> Size:
        return INPUT_SIZE

    def __call__(self, image: Image, other: Image) -> Array:
        import torch

        rgb = torch.from_numpy(np.stack([image, other])).to(self._device)
        bgr = rgb.flip(-1).permute(0, 3, 1, 2).to(self._dtype)  # in 0-255
        flow = self._model(bgr[:1], bgr[1:])[-1][0]
        return flow.permute(1, 2, 0).float().cpu().numpy()
