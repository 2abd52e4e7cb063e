"""The report for people: one HTML file, with no scripts and nothing to fetch."""

from typing import Final

import jinja2

from stitch_inferencer_ros import __version__
from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.config.loading import settings_of
from stitch_inferencer_ros.evaluation.health import health_of
from stitch_inferencer_ros.evaluation.report import charts, wording
from stitch_inferencer_ros.evaluation.report.report import Report
from stitch_inferencer_ros.evaluation.study import OWN
from stitch_inferencer_ros.evaluation.trial_results import TrialResults

_MAX_TIMELINES: Final = 12


def as_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(charts=charts, wording=wording, OWN=OWN)
    starting_values = settings_of(Config(preset=report.config.preset))
    return environment.get_template("page.html").render(
        report=report,
        version=__version__,
        shown_trials=_shown_trials(report),
        own_settings={key: value for key, value in settings_of(report.config).items() if value != starting_values[key]},
    )


def _shown_trials(report: Report) -> list[TrialResults]:
    """The first trial of each group, those with the most restarts and lost frames first."""
    firsts: dict[str, TrialResults] = {}
    for results in report.trials:
        firsts.setdefault(results.trial.group, results)

    def trouble(results: TrialResults) -> tuple[int, float]:
        health = health_of([results.frame_stats[OWN]])
        return health.restarts, health.share_lost

    return sorted(firsts.values(), key=trouble, reverse=True)[:_MAX_TIMELINES]
