import pytest

from stitch_inferencer_ros.evaluation.comparison import Comparison, Verdict, overall_verdict
from stitch_inferencer_ros.evaluation.metrics.tally import Score


def row(difference, reach, unit="share"):
    interval = None if reach is None else (difference - reach, difference + reach)
    return Comparison(Score.mean_of("key", "Title", unit), "frame", 0.5, 0.5 + difference, interval)


@pytest.mark.parametrize(
    ("comparison", "verdict"),
    [
        (row(0.1, 0.05), Verdict.HELPS),
        (row(-0.1, 0.05), Verdict.HURTS),
        (row(3, 1, "px"), Verdict.HURTS),
        (row(0.1, 0.2), Verdict.UNCLEAR),
        (row(0.1, None), Verdict.UNCLEAR),
        (row(0.001, 0.1), Verdict.UNCLEAR),
        (row(-0.002, 0.001), Verdict.SAME),
        (row(0, 0), Verdict.SAME),
    ],
)
def test_a_verdict_needs_a_difference_that_is_sure_and_matters(comparison, verdict):
    assert comparison.verdict is verdict


def test_a_gain_never_hides_a_loss():
    assert overall_verdict([row(0.1, 0.05), row(-0.1, 0.05)]) is Verdict.MIXED
    assert overall_verdict([row(0.1, 0.05), row(0, 0)]) is Verdict.HELPS
    assert overall_verdict([]) is Verdict.UNCLEAR
