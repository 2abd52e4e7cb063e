"""What to train and how: the presets of `train tools` and `train anatomy`."""

from dataclasses import dataclass
from typing import Final

from stitch_inferencer_ros.core.arrays import Size

LIGHT: Final = "light"  # our own architecture; the others are smp's


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's, but for the steps and the batch size, which are our choice."""

    architecture: str
    encoder: str
    input_size: Size = (512, 512)
    learning_rate: float = 5e-5
    steps: int = 10_000
    batch_size: int = 8
    weight_decay: float = 0.01
    pretrained: bool = True
    seed: int = 0

    @property
    def is_light(self) -> bool:
        """Our network is also trained our way: varied scenes, a falling rate, averaged weights, 8 bits."""
        return self.architecture == LIGHT


TOOL_RECIPES: Final = {
    "default": Recipe(LIGHT, "resnet18.a1_in1k", (320, 256), learning_rate=1e-3, steps=6500, weight_decay=0.05),
    "paper": Recipe("Unet", "tu-convnext_tiny"),
}

ANATOMY_RECIPES: Final = {
    "unetplusplus": Recipe("UnetPlusPlus", "tu-convnext_base"),
    "upernet": Recipe("UPerNet", "tu-convnext_base"),
    "segformer": Recipe("Segformer", "mit_b5"),
    "deeplabv3plus": Recipe("DeepLabV3Plus", "resnet101"),
    "hrnet": Recipe("Unet", "tu-hrnet_w32"),
}
