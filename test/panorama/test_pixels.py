import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stitch_inferencer_ros.panorama.mesh import Mesh, cells_touching, nodes, projected
from stitch_inferencer_ros.panorama.pixels import OpenCvPixels
from support.stitching import about_centre


@given(st.integers(1, 90), st.integers(1, 90), st.floats(-180, 180), st.integers(0, 99))
def test_sampling_only_the_needed_cells_changes_none_of_their_pixels(width, height, degrees, seed):
    random, size = np.random.default_rng(seed), (width, height)
    source = random.integers(0, 256, (240, 320, 4), np.uint8)
    positions = projected(about_centre(degrees), nodes(size) + np.float32(100))
    gain = random.uniform(0.5, 2, (*positions.shape[:2], 3)).astype(np.float32)
    where = random.random((height, width)) < 0.003
    whole = OpenCvPixels().sample(source, Mesh(size, positions, gain))
    part = OpenCvPixels().sample(source, Mesh(size, positions, gain, cells_touching(where.view(np.uint8))))
    assert part.shape == whole.shape
    np.testing.assert_array_equal(part[where], whole[where])
