import math

import numpy as np
import pytest

from stitch_inferencer_ros import InputError
from stitch_inferencer_ros.core.polygons import MAX_CORNERS, checked_polygon

SQUARE = [(0, 0), (40, 0), (40, 40), (0, 40)]


def star(random, count):
    """Corners in the order of their angles never cross."""
    angles = math.tau * (np.arange(count) + random.uniform(0, 0.4, count)) / count
    return random.uniform(10, 90, (count, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize(
    ("corners", "cause"),
    [
        ([], "under three corners"),
        (SQUARE[:2], "under three corners"),
        ([(0, 0), (40, 40), (40, 0), (0, 40)], "crossing edges"),
        ([(0, 0), (40, 0), (40, 40), (20, 0), (0, 40)], "crossing edges"),
        (SQUARE * 2, "crossing edges"),
        ([(0, 0), (10, 10), (30, 30), (20, 20)], "no area"),
        ([(5, 5)] * 3, "no area"),
        ([*SQUARE, (math.nan, 1)], "not finite"),
        ([*SQUARE, (1e300, 1)], "far outside"),
        ([1, 2, 3], r"not a list of \[x, y\]"),
        ([(1, 2), (3,), (5, 6)], r"not a list of \[x, y\]"),
        (None, r"not a list of \[x, y\]"),
        (star(np.random.default_rng(0), MAX_CORNERS + 1), f"the limit is {MAX_CORNERS}"),
    ],
)
def test_a_bad_polygon_is_refused_by_name(corners, cause):
    with pytest.raises(InputError, match=cause):
        checked_polygon(corners)


def test_any_simple_polygon_is_taken_as_it_is():
    random = np.random.default_rng(0)
    notched = [(0, 0), (10, 0), (10, 20), (30, 20), (30, 0), (35, 0), (40, 0), (40, 40), (0, 40)]
    stars = [star(random, count) for count in (3, 4, 5, 9, 40, MAX_CORNERS)]
    for corners in (*stars, notched, notched[::-1], [*SQUARE, SQUARE[0]]):
        np.testing.assert_array_equal(checked_polygon(corners), corners)
