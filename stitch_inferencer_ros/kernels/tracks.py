"""The kernels of tracks.c and carry.c, and the table that they work on. tracks.h explains its fields."""

import ctypes
from collections.abc import Sequence

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Image, Mask, Matrix
from stitch_inferencer_ros.kernels.library import given, library, output

_SLOTS, _SPOTS = 5, 9
POSE = np.dtype([("shape", float, (2, 2)), ("point", float, 2)])
LEARNT = np.dtype(
    [
        ("variance", float),
        ("bias", float),
        ("colours", float, (_SPOTS, 3)),
        ("to_patch", float, (_SLOTS, 2, 2)),
        ("known", float, _SLOTS),
        ("doubt", float, _SLOTS),
        ("pixels", np.uint8, (_SLOTS, 32, 32)),
    ]
)
TRACK = np.dtype(
    [
        *((name, np.int64) for name in ("id", "sequence", "found", "covered", "probation")),
        ("on_map", POSE),
        ("rest", float, (2, 2)),
        ("size", float, 2),
        ("pose", POSE),
        ("score", float),
        ("correction", float, 2),
        ("learnt", LEARNT),
    ]
)
if library.track_bytes() != TRACK.itemsize:
    raise ImportError("the compiled kernels are out of date: install the package again")


class Search:
    """The steps that correct a table of tracks in one scene."""

    def __init__(
        self, tracks: Array, tissue: Mask, known: Mask, roi: Image, to_roi: Matrix, map_to_texture: Matrix
    ) -> None:
        self._tracks = _table(tracks)
        self._rest = (
            *(given(mask, np.uint8, tissue.shape[:2]) for mask in (tissue, known)),
            given(roi, np.uint8, (*roi.shape[:2], 3)),
            *map(_matrix, (to_roi, np.linalg.inv(map_to_texture), map_to_texture)),
        )
        self._levels: list[object] = []

    def use(self, textures: Sequence[Array]) -> None:
        """The finest is enough for `recognise`, and to `conclude` without the surroundings. The rest take all three."""
        self._levels = [given(texture, np.uint8, texture.shape[:2]) for texture in textures]
        pointers = (*self._levels, None, None)[:3] + self._rest
        self._scene = (ctypes.c_void_p * len(pointers))(*(ctypes.cast(p, ctypes.c_void_p) for p in pointers))  # type: ignore[arg-type]

    def start(self) -> None:
        library.start(self._tracks, self._scene)

    def recognise(self) -> int:
        """Returns how many are missing."""
        return int(library.recognise(self._tracks, self._scene))

    def follow_neighbours(self) -> None:
        library.follow_neighbours(self._tracks, self._scene)

    def follow_surroundings(self) -> None:
        library.follow_surroundings(self._tracks, self._scene)

    def look_further(self) -> None:
        library.look_further(self._tracks, self._scene)

    def conclude(self, learn_surroundings: bool) -> None:
        library.conclude(self._tracks, self._scene, learn_surroundings)


def carry(tracks: Array, sequence: int, field: Array | None, map_to_cells: Matrix, map_to_texture: Matrix) -> None:
    """`field` is rows x columns x 3, float32, and at least two cells a side."""
    steps = None if field is None else given(field, np.float32, (*field.shape[:2], 3))
    library.carry(_table(tracks), ctypes.c_int64(sequence), steps, _matrix(map_to_cells), _matrix(map_to_texture))


def boxes(tracks: Array, map_to_frame: Matrix) -> Array:
    """N x 4."""
    found = np.empty((len(tracks), 4))
    library.boxes(_table(tracks), _matrix(map_to_frame), output(found, float, found.shape))
    return found


def _table(tracks: Array) -> object:
    return output(tracks.view(np.uint8).reshape(-1, TRACK.itemsize), np.uint8, (len(tracks), TRACK.itemsize))


def _matrix(matrix: Matrix) -> object:
    return given(matrix, float, (3, 3))
