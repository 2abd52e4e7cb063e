"""The table of tracks, and their poses. A pose is 2 x 3: from a patch of tissue, around its target, to an image."""

import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Matrix
from stitch_inferencer_ros.kernels.patches import SIDE_PX

# The templates. Each of the first two also has a whole view.
FIRST = 0  # as the target was given: matching this cannot drift
RECENT = 1  # since tissue changes
CANDIDATE = 2  # the next recent one, on probation: what creeps over a target must not become the target
WIDE, WIDER = 3, 4  # its surroundings, which are still in sight when it is not
SLOTS = 5

SPOTS = 9  # the target, and a ring around it

# What a bookmark keeps, beside the views.
LEARNT = np.dtype(
    [
        ("variance", float),  # what carrying it has added since something last corrected it
        ("bias", float),  # the variance of those corrections, which repeating them does not reduce
        ("colours", float, (SPOTS, 3)),  # logarithms
        ("to_patch", float, (SLOTS, 2, 2)),  # from each template's pixels
        ("known", float, SLOTS),  # the share of each that shows tissue; 0 if there is none
        ("doubt", float, SLOTS),  # the variance of each one's middle about the target
        ("pixels", np.uint8, (SLOTS, SIDE_PX, SIDE_PX)),
        ("time_s", float),  # of the frame that its pose belongs to
    ]
)
TRACK = np.dtype(
    [
        *LEARNT.descr,
        ("id", np.int64),
        ("sequence", np.int64),  # of that frame,
        ("found", bool),  # and what it was there
        ("covered", bool),  # by something that the mask calls tissue, such as blood
        ("probation", np.int64),  # frames until its candidate is trusted
        ("on_map", float, (2, 3)),
        ("rest", float, (2, 2)),  # what that pose's shape relaxes to
        ("size", float, 2),  # of its box, in the patch
        ("run", float),  # the doubts of its latest steps, whose errors the next one's is likely to add to
        ("map_variance", float),  # the map's own, when the track was last corrected
        ("dispute", float),  # the variance that is added while a view puts it elsewhere than its template does
        ("views", object, 2),  # `PastView`s, or 0,
        ("in_views", float, (2, 2, 3)),  # its poses in them,
        ("view_doubt", float, 2),  # and their variances
        ("pose", float, (2, 3)),  # in the texture of the frame at hand,
        ("score", float),  # where this is 0 unless it is recognised,
        ("slot", np.int64),  # by this template
    ],
    align=True,
)


def moved(a_to_b: Matrix, poses: Array) -> Array:
    """N poses followed by a homography: exact at their origins, and to first order around them."""
    turned = a_to_b[:, :2] @ poses
    origins = turned[..., 2] + a_to_b[:, 2]
    points = origins[:, :2] / origins[:, 2:]
    result = (turned[:, :2] - points[..., None] * turned[:, 2:]) / origins[:, 2:, None]
    result[..., 2] = points
    return result


def scale_of(shapes: Array) -> Array:
    return np.sqrt(np.abs(_determinant(shapes)))


def inverse(shapes: Array) -> Array:
    """Of N x 2 x 2. One that has collapsed gives large numbers, not an error."""
    adjugate = shapes[:, ::-1, ::-1].transpose(0, 2, 1) * np.array([[1, -1], [-1, 1]])
    return adjugate / (_determinant(shapes) + 1e-30)[:, None, None]


def strain(before: Array, after: Array) -> Array:
    """How far each shape has changed, as a share of its least extent. Under 1, it has not collapsed."""
    return np.sqrt(((inverse(before) @ after - np.eye(2)) ** 2).sum(axis=(1, 2)))


def _determinant(shapes: Array) -> Array:
    return shapes[:, 0, 0] * shapes[:, 1, 1] - shapes[:, 0, 1] * shapes[:, 1, 0]
