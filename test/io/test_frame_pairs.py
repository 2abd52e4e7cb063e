import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stitch_inferencer_ros.core.frames import Frame
from stitch_inferencer_ros.io.frame_pairs import paired


def pairs_ms(lefts_ms, rights_ms):
    eyes = ([Frame(np.zeros((1, 1, 3)), stamp * 10**6) for stamp in stamps] for stamps in (lefts_ms, rights_ms))
    return [tuple(frame and frame.stamp_ns // 10**6 for frame in pair) for pair in paired(*eyes, max_offset_s=0.02)]


@pytest.mark.parametrize(
    "wanted",
    [
        pytest.param([(0, 10), (33, 43), (66, 76)], id="stamps that never match"),
        pytest.param([(0, 10), (33, None), (66, 76), (None, 109), (133, 143)], id="dropped frames"),
        pytest.param([(0, None), (16, 15), (32, 31), (None, 47)], id="the nearest, not the first within the limit"),
        pytest.param([(0, 0), (0, 0), (0, None)], id="zero stamps"),
        pytest.param([(900, 905), (None, 938), (None, 971), (0, 5), (33, 38)], id="a loop"),
        pytest.param([(900, 905), (0, None), (933, 938), (966, None), (999, 1004)], id="one stray stamp"),
        pytest.param([(0, None), (33, None), (None, 5000)], id="clocks that disagree"),
    ],
)
def test_known_pairs(wanted):
    lefts, rights = ([stamp for stamp in eye if stamp is not None] for eye in zip(*wanted, strict=True))
    assert pairs_ms(lefts, rights) == wanted


@pytest.mark.parametrize("bad_eye", [0, 1])
@pytest.mark.parametrize("wrong_ms", [[0], [0, 0, 0], [10**9], [10**9] * 2, [880, 913]])
@pytest.mark.parametrize("start", [0, 3])
def test_wrong_stamps_beside_a_dropped_frame_cost_only_their_own_pairs(bad_eye, wrong_ms, start):
    good, end = list(range(1000, 1400, 33)), start + len(wrong_ms)
    eyes = [good[:start] + wrong_ms + good[end:], good[:end] + good[end + 1 :]]
    pairs = pairs_ms(eyes[bad_eye], eyes[1 - bad_eye])
    assert [left for left, right in pairs if left == right] == good[:start] + good[end + 1 :]


@given(st.lists(st.integers(0, 200), max_size=12), st.lists(st.integers(0, 200), max_size=12))
def test_every_frame_comes_once_and_in_order_whatever_the_stamps(lefts, rights):
    pairs = pairs_ms(lefts, rights)
    assert [left for left, _ in pairs if left is not None] == lefts
    assert [right for _, right in pairs if right is not None] == rights
    assert all(abs(left - right) <= 20 for left, right in pairs if None not in (left, right))
