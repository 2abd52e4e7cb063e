"""The training loop, its checkpoint, and the model that it leaves."""

import copy
import math
import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from stitch_inferencer_ros.config.runtime import ModelConfig, RuntimeConfig
from stitch_inferencer_ros.core.arrays import Image, Mask
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.naming import naming
from stitch_inferencer_ros.runtime.loaded_model import refusing
from stitch_inferencer_ros.runtime.model import ImageModel
from stitch_inferencer_ros.training.batches import as_input, batches, window
from stitch_inferencer_ros.training.export import export, quantise
from stitch_inferencer_ros.training.networks import Network
from stitch_inferencer_ros.training.recipes import Recipe
from stitch_inferencer_ros.training.scoring import class_scores, loss_of, pooled_dice
from stitch_inferencer_ros.training.tasks import Task

_MAX_STEPS_PER_REPORT = 1000
_CALIBRATION_IMAGES = 64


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
        self._network = Network(recipe, task.score_maps)
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._result = copy.deepcopy(self._network) if recipe.is_light else self._network
        self._optimiser = torch.optim.AdamW(self._network.parameters(), weight_decay=recipe.weight_decay, fused=True)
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
        for images, labels in batches(self._task, recipe, range(self.step, recipe.steps), workers):
            losses.append(self._take_step(images, labels))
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
        export(self._result, recipe.input_size, {"class_names": task.class_names}, file)
        if recipe.is_light:
            count = min(_CALIBRATION_IMAGES, recipe.steps * recipe.batch_size)
            samples = batches(task, replace(recipe, batch_size=1), range(count), workers=0)
            quantise(file, (as_input(images).contiguous().numpy() for images, _ in samples))
        model = ImageModel(ModelConfig(model=str(file)), RuntimeConfig())
        return self._dice(model.labels(image, recipe.input_size) for image in task.validation.images)

    def _take_step(self, images: Tensor, labels: Tensor) -> Tensor:
        images, labels = (tensor.to(self._device, non_blocking=True) for tensor in (images, labels))
        if self._recipe.is_light:
            images, labels = window(images, labels, np.random.default_rng([self._recipe.seed, self.step, 1]))
        if not self._network.training:
            self._network.train()
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._in_bfloat16):
            output = self._network(as_input(images))
        loss = loss_of(class_scores(output, labels), labels)
        loss.backward()
        self._optimiser.param_groups[0]["lr"] = self._learning_rate()
        self._optimiser.step()
        self._optimiser.zero_grad()
        self.step += 1
        if self._recipe.is_light and (self.step % 8 == 0 or self.step == self._recipe.steps):
            self._update_average()
        return loss.detach()

    def _learning_rate(self) -> float:
        if not self._recipe.is_light:
            return self._recipe.learning_rate
        done = (self.step + 0.5) / self._recipe.steps
        return self._recipe.learning_rate * min(done / 0.04, (1 + math.cos(math.pi * done)) / 2)

    def _update_average(self) -> None:
        """A moving average over about the last twentieth of the steps so far."""
        share = min(1.0, 8 / (self.step / 20))
        states = self._result.state_dict().values(), self._network.state_dict().values()
        for average, current in zip(*states, strict=True):
            if average.is_floating_point():
                average.lerp_(current, share)

    @torch.no_grad()
    def _predict(self, image: Image) -> Mask:
        images = torch.tensor(image[None], device=self._device)
        output = self._result.eval()(as_input(images))
        return class_scores(output, images[..., 0]).max(dim=1).indices[0].cpu().numpy().astype(np.uint8)

    def _dice(self, predictions: Iterator[Mask]) -> float | None:
        return pooled_dice(predictions, self._task.validation.labels, len(self._task.class_names))

    def _stateful_parts(self) -> dict[str, Any]:
        return {"network": self._network, "result": self._result, "optimiser": self._optimiser}

    def _settings(self) -> dict[str, Any]:
        """What a resumed run must have in common with the first."""
        recipe = {name: value for name, value in asdict(self._recipe).items() if name != "steps"}
        return recipe | {"class_names": self._task.class_names}

    def _resume(self) -> None:
        with refusing(self._checkpoint, "not a usable checkpoint"):
            state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            self.step, saved = state["step"], state["settings"]
        for name, value in self._settings().items():
            if saved[name] != value:
                raise InputError(f"{self._checkpoint}: it was trained with {name} {saved[name]}, not {value}")
        for name, part in self._stateful_parts().items():
            part.load_state_dict(state[name])


def _has_bfloat16(device: torch.device) -> bool:
    """Where it is only emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
