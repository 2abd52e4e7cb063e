"""Random changes of view and of camera. Each takes its randomness from the generator that it is given."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from stitch_inferencer_ros.core.arrays import Array, Image, Matrix, Size, size_of
from stitch_inferencer_ros.core.geometry import centre_of, resizing, translation
from stitch_inferencer_ros.training.examples import Example

Range = tuple[float, float]

LUMA = np.array([0.299, 0.587, 0.114])


def paper_augmented(example: Example, rng: Generator) -> Example:
    """Affine, blur and photometric changes."""
    size = size_of(example.image)
    view = random_view(size, size, rng, max_turn_deg=30, zoom=(0.85, 1.2), stretch=(0.9, 1.1))
    image, labels = warped(example, view, size, cv2.BORDER_REFLECT_101)
    if rng.random() < 0.3:
        image = blurred(image, rng)
    return Example(recoloured(image, rng, strength=0.5), labels)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def rotation(angle: float) -> Matrix:
    cosine, sine = math.cos(angle), math.sin(angle)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def random_view(source: Size, target: Size, rng: Generator, max_turn_deg: float, zoom: Range, stretch: Range) -> Matrix:
    """A source-to-target matrix that turns, zooms, stretches and shifts."""
    scale, aspect = log_uniform(rng, *zoom), math.sqrt(log_uniform(rng, *stretch))
    turn = rotation(math.radians(rng.uniform(-max_turn_deg, max_turn_deg)))
    centre = centre_of(target)
    looked_at = centre * (1 + rng.uniform(-1, 1, 2) * max(0.2, 1 - 1 / scale))
    about_centre = translation(*centre) @ np.diag([scale * aspect, scale / aspect, 1]) @ turn @ translation(*-looked_at)
    return about_centre @ resizing(source, target)


def warped(example: Example, source_to_target: Matrix, size: Size, outside: int) -> Example:
    affine = source_to_target[:2]
    return Example(
        cv2.warpAffine(example.image, affine, size, flags=cv2.INTER_LINEAR, borderMode=outside),
        cv2.warpAffine(example.labels, affine, size, flags=cv2.INTER_NEAREST, borderMode=outside),
    )


def smooth_noise(size: Size, cells: Size, rng: Generator) -> Array:
    """Float32, about 0 to 1, with this many hills across and down."""
    return cv2.resize(rng.random(cells[::-1], np.float32), size, interpolation=cv2.INTER_CUBIC)


def mixed(image: Image, other: Image, share: Array) -> Image:
    """`share` (float32, 0 to 1) says how much of `other` each pixel gets."""
    return cv2.blendLinear(image, other, 1 - share, share)


def plain(size: Size, colour: Array) -> Image:
    return cv2.merge([np.full(size[::-1], value, np.uint8) for value in np.clip(colour, 0, 255)])


def with_hue(image: Image, turn_deg: float, saturation: float) -> Image:
    """Greys stay as they are."""
    turn = cv2.Rodrigues(np.full(3, math.radians(turn_deg) / math.sqrt(3)))[0]
    grey = np.tile(LUMA, (3, 1))
    return cv2.transform(image, grey + saturation * (np.eye(3) - grey) @ turn)


def recoloured(image: Image, rng: Generator, strength: float) -> Image:
    """Another camera's hue, saturation, white balance, exposure, gamma and black level."""
    hue, saturation, exposure, gamma, black = strength * rng.uniform(-1, 1, 5)
    gains = np.exp(0.45 * exposure + strength * rng.normal(0, 0.08, 3))
    curves = gains * np.linspace(0, 1, 256)[:, None] ** math.exp(0.45 * gamma) + 0.05 * black
    table = np.clip(255 * curves, 0, 255).astype(np.uint8)
    return cv2.LUT(with_hue(image, 14 * hue, math.exp(0.5 * saturation)), table[:, None])


def blurred(image: Image, rng: Generator) -> Image:
    """Out of focus, or smeared by motion."""
    if rng.random() < 0.6:
        return cv2.GaussianBlur(image, (0, 0), log_uniform(rng, 0.5, 2.5))
    reach = rng.integers(-4, 5, 2)
    streak = cv2.line(np.zeros((9, 9), np.float32), (4 - reach).tolist(), (4 + reach).tolist(), 1)
    return cv2.filter2D(image, -1, streak / streak.sum())


def sharpened(image: Image, rng: Generator) -> Image:
    amount = rng.uniform(0.3, 1.5)
    return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (5, 5), 0), -amount, 0)


def unevenly_lit(image: Image, rng: Generator) -> Image:
    light = cv2.convertScaleAbs(smooth_noise(size_of(image), (4, 3), rng), alpha=120, beta=rng.uniform(30, 80))
    return cv2.multiply(image, cv2.merge([light] * 3), scale=1 / 128)


def vignetted(image: Image, rng: Generator) -> Image:
    """Dark corners, from a soft fall-off to an abrupt one. A dark wedge in a corner is otherwise always a shaft."""
    size = size_of(image)
    x, y = (np.linspace(-1, 1, side, dtype=np.float32) + np.float32(rng.normal(0, 0.08)) for side in size)
    beyond = (np.hypot(x, y[:, None]) - rng.uniform(0.8, 1.25)) / log_uniform(rng, 0.08, 0.5)
    shade = np.clip(beyond, 0, 1) * rng.uniform(0.5, 0.95)
    return mixed(image, plain(size, rng.uniform(0, 30) + rng.normal(0, 4, 3)), shade.astype(np.float32))


def smoky(image: Image, rng: Generator) -> Image:
    size = size_of(image)
    density = rng.uniform(0.05, 0.35) + rng.uniform(0.05, 0.4) * smooth_noise(size, (5, 4), rng)
    return mixed(image, plain(size, rng.uniform(110, 230) + rng.normal(0, 8, 3)), density)


def noisy(image: Image, rng: Generator) -> Image:
    noise, amount = rng.integers(256, size=image.shape, dtype=np.uint8), rng.uniform(0.02, 0.1)
    return cv2.addWeighted(image, 1, noise, amount, -127.5 * amount)


def compressed(image: Image, rng: Generator) -> Image:
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
