"""What to train and how: the presets of `train tools` and `train anatomy`."""

from dataclasses import dataclass, replace
from typing import Final, Literal

from stitch_inferencer_ros.core.arrays import Size
from stitch_inferencer_ros.masking.architectures import STUDENT, TEACHER, Architecture

_OURS: Final = {"student": STUDENT, "teacher": TEACHER}


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's, but for the steps and the batch size, which are our choice."""

    architecture: str  # one of ours, or a class of smp
    encoder: str
    input_size: Size = (512, 512)
    learning_rate: float = 5e-5
    steps: int = 10_000
    batch_size: int = 8
    weight_decay: float = 0.01
    scenes: int = 0  # how many different pictures there are; with 0, every one is new
    pretrained: bool = True
    start: Literal["encoder", "teacher", "bundled"] = "encoder"  # the teacher adds its decoder to the encoder
    seed: int = 0

    @property
    def ours(self) -> Architecture | None:
        """Our networks are also trained our way: varied scenes, a falling rate, 8-bit weights."""
        return _OURS.get(self.architecture)


TOOL_RECIPES: Final = {
    "default": Recipe("student", "dinov2-small", STUDENT.input_size, 8e-4, steps=2720, batch_size=6, weight_decay=0.05),
    "accurate": Recipe("teacher", "dinov2-small", TEACHER.input_size, 1e-3, steps=2200, weight_decay=0.1, scenes=2560),
    "paper": Recipe("Unet", "tu-convnext_tiny"),
}
FINE_TUNING: Final = replace(TOOL_RECIPES["default"], learning_rate=3e-4, steps=400, start="bundled")

ANATOMY_RECIPES: Final = {
    "unetplusplus": Recipe("UnetPlusPlus", "tu-convnext_base"),
    "upernet": Recipe("UPerNet", "tu-convnext_base"),
    "segformer": Recipe("Segformer", "mit_b5"),
    "deeplabv3plus": Recipe("DeepLabV3Plus", "resnet101"),
    "hrnet": Recipe("Unet", "tu-hrnet_w32"),
}
