"""`stitch-inferencer evaluate`: does stitching help my model?"""

import signal
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from stitch_inferencer_ros.cli.options import (
    ConfigOption,
    DeviceOption,
    MasksOption,
    ModelOption,
    OverwriteOption,
    PresetOption,
    SetOption,
    TopicOption,
    make_config,
)
from stitch_inferencer_ros.cli.progress import with_progress

if TYPE_CHECKING:
    from stitch_inferencer_ros.evaluation.report.report import Report
    from stitch_inferencer_ros.evaluation.study import DatasetItem, Trial


def evaluate(
    data: Annotated[
        str, Argument(metavar="DATA", help="A bag, video or image folder; CholecSeg8k, STIR or SurgT; or `phantom`.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="For the report. The same command resumes a stopped run.")],
    model: ModelOption = None,
    labels: Annotated[
        Path | None,
        Option(metavar="DIR", help="For some frames, a PNG of class indices or a JSON list of points, by their stem."),
    ] = None,
    tool_classes: Annotated[
        str, Option(metavar="CLASS,CLASS", help="The labels' tool classes, by name or index. They are not scored.")
    ] = "",
    points: Annotated[Path | None, Option(metavar="FILE", help="Targets, as `run` takes them.")] = None,
    tracks: Annotated[
        Path | None, Option(metavar="FILE", help="Score targets against labelled tracks: a CSV of point,frame,x,y.")
    ] = None,
    masks: MasksOption = None,
    topic: TopicOption = None,
    start: Annotated[float | None, Option(metavar="SECONDS", help="Skip this much of a recording.")] = None,
    end: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop a recording, or each phantom scene, here.")
    ] = None,
    roi_ablation: Annotated[bool, Option("--roi-ablation", help="Score all four kinds of ROI.")] = False,
    videos: Annotated[
        Path | None, Option(metavar="DIR", help="CholecSeg8k: warm up on the full Cholec80 videos in this folder.")
    ] = None,
    fold: Annotated[int | None, Option(metavar="N", min=1, max=5, help="CholecSeg8k: score only this fold.")] = None,
    anchors: Annotated[
        Path | None, Option(metavar="FILE", help="SurgT: the official toolkit's config.yaml, for its anchors.")
    ] = None,
    preset: PresetOption = None,
    config_file: ConfigOption = None,
    assignments: SetOption = None,
    device: DeviceOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Run a segmenter or tracker with and without stitching, and report the difference. It needs no labels."""
    from stitch_inferencer_ros.evaluation.datasets.layouts import open_study
    from stitch_inferencer_ros.evaluation.datasets.options import DataOptions
    from stitch_inferencer_ros.evaluation.evaluation import Evaluation
    from stitch_inferencer_ros.runtime.threads import limit_threads

    flags = {"segmentation.model": model, "input.start_s": start, "input.end_s": end}
    config = make_config(preset, config_file, assignments, device, flags)
    limit_threads(config)
    tool_names = tuple(name.strip() for name in tool_classes.split(",") if name.strip())
    options = DataOptions(topic, masks, labels, points, tool_names, videos, fold, anchors, tracks)
    study = open_study(data, config, options)

    def watch(trial: "Trial", items: Iterable["DatasetItem"]) -> Iterable["DatasetItem"]:
        print(f"{study.trials.index(trial) + 1}/{len(study.trials)} {trial.name}", flush=True)
        return with_progress(items, trial.count, "Frames")

    try:
        report = Evaluation(study, config, options, out, roi_ablation).run(watch, overwrite=overwrite)
    except KeyboardInterrupt:
        print("Stopped. To go on, run the command again, without --overwrite.", file=sys.stderr)
        raise Exit(128 + signal.SIGINT) from None
    _print_summary(report)
    print(f"The report is {out / 'report.html'}")


def _print_summary(report: "Report") -> None:
    from stitch_inferencer_ros.evaluation.report.wording import (
        VERDICT_WORDS,
        arm_texts,
        figure,
        interval_text,
        real_tools_text,
    )

    print(f"\n{report.answer} {report.one_class_warning}".rstrip())
    for row in report.rows("headline"):
        difference = f"{figure(row.difference, row.score.unit, signed=True)} (95% interval: {interval_text(row)})"
        print(f"  {row.score.title}: {VERDICT_WORDS[row.verdict]}, {difference}\n    {', '.join(arm_texts(row))}")
    health = report.own_health
    if report.study.draws_tools:
        print(f"  Those tools were drawn. {real_tools_text(health)}")
    print(f"  View masked: {health.share_masked:.1%} on average, {health.max_share_masked:.1%} at most")
    for note in report.notes:
        print(note)
