import numpy as np
import pytest

from stitch_inferencer_ros.evaluation.metrics.intervals import Jackknife, student_t
from stitch_inferencer_ros.evaluation.metrics.tally import Score, Tally

MEAN = Score.mean_of("value", "Value", "px")


def units(values):
    return [Tally({} if value is None else {"value": (value, 1)}) for value in values]


@pytest.mark.parametrize(("degrees", "tabulated"), [(1, 12.706), (2, 4.303), (9, 2.262), (1000, 1.962)])
def test_student_t(degrees, tabulated):
    assert student_t(degrees) == pytest.approx(tabulated, abs=1e-3)


def test_for_a_plain_mean_it_is_the_paired_t_interval():
    reach = 4.303 / np.sqrt(3)  # the differences are 1, 2 and 3
    interval = Jackknife(units([10, 50, None, 90]), units([11, 52, None, 93])).interval(MEAN)
    assert interval == pytest.approx((2 - reach, 2 + reach), abs=1e-3)


def test_each_arm_has_an_interval_and_that_of_a_share_stays_possible():
    paired, share = Jackknife(units([0.4, 0.5, 0.6]), units([0.1, 0.9, 1.0])), Score.mean_of("value", "Value")
    raw, stitched = paired.arm_intervals(share)
    assert raw == pytest.approx((0.5 - 0.4303 / np.sqrt(3), 0.5 + 0.4303 / np.sqrt(3)), abs=1e-3)
    assert (stitched, paired.interval(share)[1]) == ((0, 1), 1)


def test_one_unit_gives_no_interval():
    assert Jackknife(units([1, None]), units([2, None])).interval(MEAN) is None


def test_it_holds_the_truth_about_95_times_in_100_with_five_unequal_units():
    random, held = np.random.default_rng(0), 0
    for _ in range(400):
        sizes, raw = random.integers(20, 200, 5), random.uniform(0.4, 0.8, 5)
        arms = (raw, raw + random.normal(0.05, 0.03, 5))
        tallies = ([Tally({"value": (n * mean, n)}) for n, mean in zip(sizes, arm, strict=True)] for arm in arms)
        low, high = Jackknife(*tallies).interval(MEAN)
        held += low <= 0.05 <= high
    assert 0.91 <= held / 400 <= 0.98
