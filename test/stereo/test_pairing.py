from hypothesis import given
from hypothesis import strategies as st

from stitch_inferencer_ros.stereo.pairing import MAX_WAITING, Pairer

MS = 1_000_000


def pairs_from(arrivals, max_offset_s=0.02):
    """`arrivals` reads like "L0 R10": an eye and a stamp in milliseconds."""
    pairer, pairs = Pairer(max_offset_s), []
    for name in arrivals.split():
        add = pairer.add_left if name[0] == "L" else pairer.add_right
        pairs += add(int(name[1:]) * MS, name)
    return [" ".join(pair) for pair in pairs]


def test_a_pair_is_given_as_soon_as_it_is_complete():
    assert pairs_from("L0 R10 L33 R43") == ["L0 R10", "L33 R43"]
    assert pairs_from("R0 L10 R33 L43") == ["L10 R0", "L43 R33"]


def test_a_frame_whose_other_eye_was_dropped_is_skipped():
    assert pairs_from("L0 R10 L33 L66 R76 R109 L132 R142") == ["L0 R10", "L66 R76", "L132 R142"]


def test_stamps_beyond_the_limit_never_pair():
    assert pairs_from("L0 R10 L33 R43", max_offset_s=0.009) == []


def test_it_waits_for_a_nearer_frame_that_is_due():
    assert pairs_from("R0 R16 L30 R32 L46 R48", max_offset_s=0.015) == ["L30 R32", "L46 R48"]


def test_a_looping_bag_goes_on_pairing():
    assert pairs_from("L900 R910 R943 L0 R10 L33 R43") == ["L900 R910", "L0 R10", "L33 R43"]


def test_where_stamps_stand_still_the_newest_frames_pair():
    pairer = Pairer(0.02)
    assert pairer.add_right(0, "old") + pairer.add_right(0, "new") + pairer.add_left(0, "left") == [("left", "new")]
    assert pairer.add_left(0, "next") == []


def test_a_silent_eye_leaves_a_bounded_backlog():
    lefts, rights = (" ".join(f"{eye}{33 * index}" for index in range(100)) for eye in "LR")
    assert len(pairs_from(f"{lefts} {rights}")) == MAX_WAITING


@given(offset_ms=st.integers(-16, 16), eyes=st.permutations("L" * 10 + "R" * 10))
def test_the_order_of_arrival_does_not_matter(offset_ms, eyes):
    stamps = {"L": iter(range(100, 1000, 33)), "R": iter(range(100 + offset_ms, 1000, 33))}
    arrivals = " ".join(f"{eye}{next(stamps[eye])}" for eye in eyes)
    assert pairs_from(arrivals) == [f"L{stamp} R{stamp + offset_ms}" for stamp in range(100, 430, 33)]
