"""Training pictures for a tool network that has to work on other operations, instruments and cameras."""

from collections.abc import Iterator
from typing import Final

import cv2
import numpy as np
from numpy.random import Generator

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Size, size_of
from stitch_inferencer_ros.core.frames import BORDER, TISSUE, TOOL
from stitch_inferencer_ros.masking.border import field_of, robust_border
from stitch_inferencer_ros.phantom import Phantom
from stitch_inferencer_ros.training import augmentation
from stitch_inferencer_ros.training.augmentation import log_uniform, mixed, plain, smooth_noise
from stitch_inferencer_ros.training.examples import Example, Store
from stitch_inferencer_ros.training.synthetic_port import synthetic_port
from stitch_inferencer_ros.training.synthetic_tools import synthetic_tool

_CAMERA_FAULTS: Final = (
    (augmentation.unevenly_lit, 0.4),
    (augmentation.vignetted, 0.25),
    (augmentation.smoky, 0.12),
    (augmentation.blurred, 0.25),
    (augmentation.sharpened, 0.25),
    (augmentation.noisy, 0.25),
    (augmentation.compressed, 0.2),
)
_PLAIN_SHARE: Final = 0.3  # of the scenes, so that the network also knows what unaltered tissue looks like
_FIRST_PHANTOM_SEED: Final = 1000  # the demo and the tests use low seeds, which thus stay unseen


def cut_to_field(example: Example) -> Example:
    """Cuts off what border it can, and marks the rest in the tool mask, so that no tool gets pasted on it."""
    border = robust_border(example.image)
    field = field_of(border).slices
    return Example(example.image[field], cv2.max(example.labels, border)[field])


def phantom_examples(count: int) -> Iterator[Example]:
    for number in range(count):
        seed = _FIRST_PHANTOM_SEED + number // 4
        size = (640, 360) if seed % 2 else (512, 384)
        frame = Phantom(size, seed, scope_radius=0.46 if seed % 3 else 1).frame(45 * (number % 4))
        yield Example(frame.image, frame.tool_mask)


class ToolScenes:
    """The store's labels have a mask's values. A scene's are 1 on tools and 0 elsewhere."""

    def __init__(self, store: Store, weights: Array, size: Size, add_tools: bool) -> None:
        """`weights` say how often each example of the store is drawn."""
        self._store, self._size, self._add_tools = store, size, add_tools
        shares = np.array([np.mean(labels == TOOL) for labels in store.labels])
        self._donor_weights = weights * ((shares > 0.005) & (shares < 0.3))
        # Frames that a port or a near tool fills are rare, and a miss there spoils most of the view.
        self._weights = weights * np.where(shares > 0.35, 2, 1)

    def __call__(self, rng: Generator) -> Example:
        example = self._store.pick(rng, self._weights)
        image, mask = self._plain(example, rng) if rng.random() < _PLAIN_SHARE else self._varied(example, rng)
        return Example(image, (mask == TOOL).astype(np.uint8))

    def _plain(self, example: Example, rng: Generator) -> Example:
        view = augmentation.random_view(size_of(example.image), self._size, rng, 8, (0.95, 1.2), (0.9, 1.1))
        image, mask = _flipped(augmentation.warped(example, view, self._size, cv2.BORDER_REFLECT_101), rng)
        return Example(augmentation.recoloured(image, rng, strength=0.4), mask)

    def _varied(self, example: Example, rng: Generator) -> Example:
        image, mask = self._viewed(example, rng, cv2.BORDER_REFLECT_101)
        if rng.random() < 0.4:
            image = _with_other_tissue(image, mask, rng)
        if rng.random() < 0.1:
            image = _washed_out(image, mask, rng)
        if rng.random() < 0.3:
            image = _with_drape(image, mask, rng)
        if rng.random() < 0.25:
            image = _with_glints(image, mask, rng)
        if rng.random() < 0.02:
            image = _pasted(image, mask, *synthetic_port(self._size, rng), TOOL)
        elif self._add_tools:
            image = self._with_more_tools(image, mask, rng)
        image = augmentation.recoloured(image, rng, strength=rng.uniform(0.3, 1.2))
        if rng.random() < 0.02:
            image = augmentation.with_hue(image, 0, saturation=0)
        if rng.random() < 0.2:
            _add_border(image, mask, rng)
        for fault, chance in _CAMERA_FAULTS:
            if rng.random() < chance:
                image = fault(image, rng)
        return Example(image, mask)

    def _viewed(self, example: Example, rng: Generator, outside: int) -> Example:
        turn_deg = 180 if rng.random() < 0.5 else 15
        zoom, stretch = (0.75, 1.6), (0.58, 1.25)  # a wide frame reaches the network squeezed
        view = augmentation.random_view(size_of(example.image), self._size, rng, turn_deg, zoom, stretch)
        return _flipped(augmentation.warped(example, view, self._size, outside), rng)

    def _with_more_tools(self, image: Image, mask: Mask, rng: Generator) -> Image:
        """Also marks them in the mask."""
        if self._donor_weights.any() and rng.random() < 0.45:
            donor = self._viewed(self._store.pick(rng, self._donor_weights), rng, cv2.BORDER_CONSTANT)
            tool = augmentation.recoloured(donor.image, rng, strength=0.5)
            image = _pasted(image, mask, tool, (donor.labels == TOOL) * np.uint8(255), TOOL)
        surroundings = np.array(cv2.mean(image, (mask == TISSUE).view(np.uint8))[:3]) + 1
        if rng.random() < 0.12:  # tissue in a tool's shape, so that a pasted outline alone means nothing
            other = self._viewed(self._store.pick(rng), rng, cv2.BORDER_REFLECT_101)
            outline = synthetic_tool(self._size, surroundings, rng)[1] * ((other.labels == TISSUE) & (mask == TISSUE))
            image = _pasted(image, mask, other.image, outline, TISSUE)
        for _ in range(rng.choice(3, p=[0.5, 0.36, 0.14])):
            tool, opacity = synthetic_tool(self._size, surroundings, rng)
            if rng.random() < 0.3:
                tool = _stained(tool, surroundings, rng)
            if rng.random() < 0.4:
                image = _shadowed(image, opacity, rng)
            image = _pasted(image, mask, cv2.GaussianBlur(tool, (0, 0), log_uniform(rng, 0.3, 1.2)), opacity, TOOL)
        return image


def _flipped(example: Example, rng: Generator) -> Example:
    flip = int(rng.integers(-1, 3))
    return example if flip == 2 else Example(cv2.flip(example.image, flip), cv2.flip(example.labels, flip))


def _share(mask: Array, softness_px: int) -> Array:
    return cv2.blur(mask * np.float32(1 / 255), (softness_px, softness_px))


def _pasted(image: Image, mask: Mask, layer: Image, opacity: Mask, value: int) -> Image:
    opacity = opacity * (mask != BORDER)
    mask[opacity > 127] = value
    return mixed(image, layer, _share(opacity, 3))


def _with_other_tissue(image: Image, mask: Mask, rng: Generator) -> Image:
    """Paler, darker, bluer or yellower organs, in the whole picture or in patches. Tools keep their colours."""
    other = augmentation.with_hue(image, rng.normal(0, 20), log_uniform(rng, 0.4, 1.5))
    other = cv2.convertScaleAbs(other, alpha=log_uniform(rng, 0.4, 1.6))
    share = _share((mask == TISSUE) * np.uint8(255), 5)
    if rng.random() < 0.6:
        patches = smooth_noise(size_of(image), (5, 4), rng) - 0.5
        share *= np.clip(patches * log_uniform(rng, 3, 60) + 0.5, 0, 1)
    return mixed(image, other, share)


def _washed_out(image: Image, mask: Mask, rng: Generator) -> Image:
    """Tissue with little colour or texture, as in fluid or haze. Without it, any blank view passes for a port."""
    veil = plain(size_of(image), rng.uniform(40, 225) * rng.normal((1.08, 1, 0.97), 0.04))
    share = _share((mask == TISSUE) * np.uint8(255), 5) * rng.uniform(0.55, 0.88)
    return mixed(augmentation.blurred(image, rng), veil, share)


def _with_drape(image: Image, mask: Mask, rng: Generator) -> Image:
    """The dim blue or green cloth that shows at the edge of the view around an organ on the bench."""
    size = size_of(image)
    x, y = (np.linspace(-1, 1, side, dtype=np.float32) for side in size)
    beyond = np.hypot(x, y[:, None]) + 0.5 * smooth_noise(size, (7, 6), rng) - rng.uniform(1.35, 1.6)
    colour = log_uniform(rng, 25, 130) * np.array([rng.uniform(0.4, 0.8), rng.uniform(0.6, 1.1), 1])
    folds = 0.5 + smooth_noise(size, (20, 16), rng)
    cloth = cv2.multiply(plain(size, colour), cv2.merge([folds] * 3), dtype=cv2.CV_8U)
    return mixed(image, cloth, _share(((beyond > 0) & (mask == TISSUE)) * np.uint8(255), int(rng.integers(2, 9))))


def _with_glints(image: Image, mask: Mask, rng: Generator) -> Image:
    """The light's reflections on wet tissue."""
    size, cells = size_of(image), rng.integers(25, 130, 2)
    ripples = smooth_noise(size, (cells[0], cells[1]), rng) * smooth_noise(size, (7, 6), rng)
    share = np.clip((ripples - rng.uniform(0.65, 0.85)) * 8, 0, 1) * (mask != BORDER)
    return mixed(image, plain(size, rng.uniform(200, 270) + np.array([-1, 0, 1]) * rng.uniform(0, 25)), share)


def _stained(tool: Image, surroundings: Array, rng: Generator) -> Image:
    size, cells = size_of(tool), int(rng.integers(8, 50))
    share = np.clip((smooth_noise(size, (cells, cells), rng) - rng.uniform(0.55, 0.85)) * 4, 0, 0.8)
    return mixed(tool, plain(size, surroundings * rng.uniform(0.4, 1) * np.array([1, 0.6, 0.6])), share)


def _shadowed(image: Image, opacity: Mask, rng: Generator) -> Image:
    shadow = np.roll(opacity, rng.integers(-14, 15, 2), axis=(0, 1))
    return mixed(image, np.zeros_like(image), _share(shadow, int(rng.integers(5, 21))) * rng.uniform(0.2, 0.7))


def _add_border(image: Image, mask: Mask, rng: Generator) -> None:
    """A scope's circle as a wide or a narrow frame shows it, or black bars."""
    size = np.array(size_of(image))
    field = np.zeros_like(mask)
    if rng.random() < 0.65:
        centre = size * rng.normal(0.5, 0.03, 2)
        radii = size[0] * rng.uniform(0.28, 0.6) * np.array([1, rng.uniform(0.85, 1.45)])
        cv2.ellipse(field, (centre.tolist(), (2 * radii).tolist(), 0), 255, cv2.FILLED)
    else:
        inset = (size * rng.random(2) ** 2 * (0.17, 0.08)).astype(int)
        cv2.rectangle(field, inset.tolist(), (size - inset).tolist(), 255, cv2.FILLED)
    outside = cv2.bitwise_not(field)
    cv2.copyTo(np.full_like(image, rng.integers(18)), outside, image)
    mask[outside > 0] = BORDER
