"""The training loop, its checkpoint, and the model that it leaves."""

import math
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from stitch_inferencer_ros.config.runtime import ModelConfig, RuntimeConfig
from stitch_inferencer_ros.core.arrays import Image, Mask
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.naming import naming
from stitch_inferencer_ros.masking.architectures import CROP_TO_FIELD, MAX_INTERVAL, TEACHER
from stitch_inferencer_ros.runtime.loaded_model import refusing
from stitch_inferencer_ros.runtime.model import ImageModel
from stitch_inferencer_ros.training.batches import Batch, as_input, batches
from stitch_inferencer_ros.training.export import export
from stitch_inferencer_ros.training.networks import build_network
from stitch_inferencer_ros.training.objectives import objective_for
from stitch_inferencer_ros.training.recipes import Recipe
from stitch_inferencer_ros.training.scoring import class_scores, pooled_dice
from stitch_inferencer_ros.training.tasks import Task

_MAX_STEPS_PER_REPORT = 250
_WARM_UP_SHARE = 0.04
_MAX_GRADIENT = 2.0


class Report(NamedTuple):
    step: int
    loss: float  # the mean since the report before
    validation_dice: float | None  # None if the validation images show nothing but background


class Trainer:
    def __init__(self, task: Task, recipe: Recipe, device: torch.device, checkpoint: Path) -> None:
        """Goes on from the checkpoint, if there is one."""
        self._task, self._recipe, self._device, self._checkpoint = task, recipe, device, checkpoint
        self._on_gpu = device.type == "cuda"
        self._in_bfloat16 = _has_bfloat16(device)
        self.step = 0
        torch.manual_seed(recipe.seed)
        self.network = build_network(recipe, task.score_maps)
        self._objective = objective_for(self.network, recipe)
        self._objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        groups, self._rate_shares = zip(*self._objective.parameter_groups(), strict=True)
        self._optimiser = torch.optim.AdamW(
            [{"params": group} for group in groups], weight_decay=recipe.weight_decay, fused=True
        )
        if checkpoint.exists():
            self._resume()

    def train(self) -> Iterator[Report | None]:
        """Yields after each step. Ten times in a run, or more, it validates, saves, and yields a report."""
        recipe = self._recipe
        steps_per_report = min(max(recipe.steps // 10, 10), _MAX_STEPS_PER_REPORT)
        # On a CPU the network needs every core, and takes far longer than drawing its examples.
        workers = min(os.cpu_count() or 1, 16) if self._on_gpu else 0
        torch.backends.cudnn.benchmark = True
        losses = []
        for batch in batches(self._task, recipe, range(self.step, recipe.steps), workers):
            losses.append(self._take_step(batch))
            if self.step % steps_per_report and self.step < recipe.steps:
                yield None
                continue
            loss, losses = torch.stack(losses).mean().item(), []
            if not math.isfinite(loss):
                raise InputError(f"training diverged by step {self.step}: give a lower --learning-rate")
            self.save()
            yield Report(self.step, loss, self._dice(map(self._predict, self._task.validation.images)))

    def save(self) -> None:
        state = {name: part.state_dict() for name, part in self._stateful_parts().items()}
        unfinished = self._checkpoint.with_suffix(".part")  # a crash must not cost the checkpoint before
        with naming(self._checkpoint), unfinished.open("wb") as file:
            torch.save(state | {"step": self.step, "settings": self._settings()}, file)
        unfinished.replace(self._checkpoint)

    def export(self, file: Path) -> float | None:
        """Ends the training. Returns the file's validation Dice, run as the pipeline runs it."""
        recipe, task = self._recipe, self._task
        metadata: dict[str, object] = {"class_names": task.class_names}
        if recipe.ours:
            metadata |= {"threshold": 0, CROP_TO_FIELD: True, MAX_INTERVAL: recipe.ours.max_interval}
        export(self.network, recipe.input_size, metadata, file, quantised=recipe.ours is not None)
        if recipe.ours is TEACHER:  # the package bundles this part alone
            weights = self._objective.trained().half().state_dict()
            save_file(
                {name: part.contiguous() for name, part in weights.items()}, file.with_name("decoder.safetensors")
            )
        model = ImageModel(ModelConfig(model=str(file)), RuntimeConfig(threads=torch.get_num_threads()))
        return self._dice(model.labels(image, recipe.input_size) for image in task.validation.images)

    def _take_step(self, batch: Batch) -> Tensor:
        images, labels = (tensor.to(self._device, non_blocking=True) for tensor in (batch.images, batch.labels))
        self._objective.train()
        if self._recipe.ours and (self._recipe.start == "bundled" or self.step >= self._recipe.steps / 2):
            _freeze_statistics(self.network)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._in_bfloat16):
            loss = self._objective(as_input(images), labels, batch.scenes)
        loss.backward()
        if self._recipe.ours:
            torch.nn.utils.clip_grad_norm_(self._objective.parameters(), _MAX_GRADIENT)
        for group, share in zip(self._optimiser.param_groups, self._rate_shares, strict=True):
            group["lr"] = share * self._learning_rate()
        self._optimiser.step()
        self._optimiser.zero_grad()
        self.step += 1
        return loss.detach()

    def _learning_rate(self) -> float:
        """Constant in the paper's recipes. Ours warms up, then falls to zero."""
        if not self._recipe.ours:
            return self._recipe.learning_rate
        done = (self.step + 0.5) / self._recipe.steps
        return self._recipe.learning_rate * min(done / _WARM_UP_SHARE, 1.5 * (1 - done), 1)

    @torch.no_grad()
    def _predict(self, image: Image) -> Mask:
        images = torch.tensor(image[None], device=self._device)
        output = self.network.eval()(as_input(images))
        return class_scores(output, images[..., 0]).max(dim=1).indices[0].cpu().numpy().astype(np.uint8)

    def _dice(self, predictions: Iterator[Mask]) -> float | None:
        return pooled_dice(predictions, self._task.validation.labels, len(self._task.class_names))

    def _stateful_parts(self) -> dict[str, Any]:
        return {"network": self._objective.trained(), "optimiser": self._optimiser}

    def _settings(self) -> dict[str, Any]:
        """What a resumed run must have in common with the first."""
        recipe = {name: value for name, value in asdict(self._recipe).items() if name != "steps"}
        return recipe | {"class_names": self._task.class_names}

    def _resume(self) -> None:
        with refusing(self._checkpoint, "not a usable checkpoint"):
            state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            self.step, saved = state["step"], state["settings"]
        for name, value in self._settings().items():
            if saved.get(name, value) != value:
                raise InputError(f"{self._checkpoint}: it was trained with {name} {saved[name]}, not {value}")
        for name, part in self._stateful_parts().items():
            part.load_state_dict(state[name])


def _freeze_statistics(network: torch.nn.Module) -> None:
    """A small batch's statistics depend on how much tool it shows. The network must end without that hint."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eval()


def _has_bfloat16(device: torch.device) -> bool:
    """Where it is only emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
