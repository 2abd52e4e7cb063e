"""Chooses between a new view of some tissue and the kept one. It works on blocks of 4 x 4 pixels."""

from functools import reduce
from typing import Final, NamedTuple

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image
from stitch_inferencer_ros.core.imaging import dilated, eroded, opened

# A block's merits, of the best view that it has had; 0 if there was none.
MERITS: Final = 2
PLACE, QUALITY = np.s_[..., 0], np.s_[..., 1]  # how near and central; the same, times how sharp and clear

_WORSE, _AS_GOOD = 0.8, 1.0  # of the kept merit: a view fades in between the two
_DETAIL_WINDOW, _LIGHT_WINDOW = 21, 25
_STRONG_EDGE, _NOISE = 20, 1  # grey levels
_VEIL = 0.7  # of the quality: what a view loses if it is as grey as smoke
_SLIP = 2
_CHANGED, _TINT = 0.4, 0.15  # in the logarithms of the ratios between the colours; the latter may be the light's
_HAZY = 0.8  # of the kept detail
_RIM = 8  # over which a change fades in
_FADING = 0.02  # of the kept quality, with each view that is as central: tissue may have become plainer


class Choice(NamedTuple):
    share: Array  # of the new view, from 0 to 1
    log_gain: Array  # for the new view
    merits: Array
    confirmed: Array  # where the picture then shows what the view does


def choose(new: Image, place: Array, clear: Array, kept: Image, merits: Array) -> Choice:
    """`place` is 0 where the new view shows nothing, and `clear` where it is in glare."""
    shown, known = place > 0, merits[PLACE] > 0
    both, detail = shown & known, _detail(new, shown)
    darkest, brightest = (reduce(extreme, cv2.split(new)) + np.float32(1) for extreme in (cv2.min, cv2.max))
    own = cv2.merge([place, place * clear * detail * (1 - _VEIL * _around(darkest / brightest, shown, _DETAIL_WINDOW))])
    as_good = ((own / (merits + 1e-12) - _WORSE) / (_AS_GOOD - _WORSE)).clip(0, 1)

    # A view that is less central takes the kept light, so that no patch of it shows as one.
    log, kept_log = _log(new), _log(kept)
    darker = _around((kept_log - log)[..., 0], both, _LIGHT_WINDOW)
    log_gain = darker * (1 - _around(as_good[PLACE], shown, _LIGHT_WINDOW // 2))

    differs, changed = _change(log, kept_log, both, detail < _HAZY * _detail(kept, known))
    inside = (cv2.distanceTransform(eroded((place * clear > 0).view(np.uint8), 1), cv2.DIST_L2, 3) / _RIM).clip(max=1)
    changed *= inside

    share = cv2.blur(np.maximum(as_good[QUALITY], changed), (3, 3)) * shown * clear
    best = np.maximum(own, merits)
    best[QUALITY] += np.maximum(changed, _FADING * as_good[PLACE] * clear) * (own[QUALITY] - best[QUALITY])
    return Choice(share, log_gain, best, shown & ((share > 0.5) | ~known | ~differs))


def change(new: Image, shown: Array, kept: Image, known: Array) -> tuple[Array, Array]:
    """Where two views differ, and from 0 to 1 where that is a change of the tissue. Smoke and glare are none."""
    return _change(_log(new), _log(kept), shown & known, _detail(new, shown) < _HAZY * _detail(kept, known))


def _change(log: Array, kept_log: Array, both: Array, plainer: Array) -> tuple[Array, Array]:
    differs, paler = _colour_change(log, kept_log, both)
    solid = dilated(opened((differs & both & ~(paler & plainer)).view(np.uint8), 1), 1)
    return differs, (2 * cv2.blur(solid.astype(np.float32), (7, 7))).clip(max=1)


def _log(image: Image) -> Array:
    return cv2.log(image + np.float32(16))


def _colour_change(log: Array, kept_log: Array, both: Array) -> tuple[Array, Array]:
    """Where the hue differs, by more than the light's colour and a slight slip explain, and where it is paler."""
    hue, kept = (cv2.transform(image, np.array([[1.0, -1, 0], [1, 0, -1]])) for image in (log, kept_log))
    tint = np.clip(cv2.mean(hue - kept, both.view(np.uint8))[:2], -_TINT, _TINT)
    hue = cv2.transform(hue, np.column_stack([np.eye(2), -tint]))  # NumPy is slow along an axis of two
    beyond = np.maximum(_beyond(hue, kept), _beyond(kept, hue))
    return np.maximum(beyond[..., 0], beyond[..., 1]) > _CHANGED, (hue - kept)[..., 1] < 0


def _beyond(values: Array, others: Array) -> Array:
    """How far each lies outside the range of the others around it."""
    square = np.ones((2 * _SLIP + 1,) * 2, np.uint8)
    return cv2.max(cv2.erode(others, square) - values, values - cv2.dilate(others, square))


def _detail(image: Image, where: Array) -> Array:
    """Of the green channel, which shows tissue best. Highlights count no more than vessels."""
    edges = np.minimum(np.abs(cv2.Laplacian(cv2.extractChannel(image, 1), cv2.CV_32F)), _STRONG_EDGE)
    return _around(edges, eroded(where.view(np.uint8), 1), _DETAIL_WINDOW) + np.float32(_NOISE)


def _around(values: Array, where: Array, side: int) -> Array:
    weights = where.astype(np.float32)
    sums = cv2.blur(cv2.blur(cv2.merge([values * weights, weights]), (side, side)), (side // 2 | 1,) * 2)
    return np.asarray(sums[..., 0] / (sums[..., 1] + 1e-3))
