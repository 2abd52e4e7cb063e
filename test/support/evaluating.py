"""Runs an evaluation as the command does, in this process."""

import itertools

from stitch_inferencer_ros.config import load_config
from stitch_inferencer_ros.evaluation.datasets.layouts import open_study
from stitch_inferencer_ros.evaluation.datasets.options import DataOptions
from stitch_inferencer_ros.evaluation.evaluation import Evaluation


def config_for(model="", **settings):
    """Without the tool network, which is slow and has tests of its own."""
    return load_config(settings={"mask.tools.model": "none", "segmentation.model": str(model), **settings})


def evaluation_of(data, out, config=None, roi_ablation=False, **options):
    config, options = config or config_for(), DataOptions(**options)
    return Evaluation(open_study(str(data), config, options), config, options, out, roi_ablation)


def rows_by_key(report):
    return {row.score.key: row for row in report.comparisons if row.arm == report.arms[0].name}


def stopping_after(count):
    seen = itertools.count()

    def watch(trial, items):
        for item in items:
            if next(seen) == count:
                raise KeyboardInterrupt
            yield item

    return watch
