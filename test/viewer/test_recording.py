from contextlib import closing

import pytest

from stitch_inferencer_ros import InputError, Pipeline, load_config, open_source
from stitch_inferencer_ros.viewer.clip import Name
from stitch_inferencer_ros.viewer.feed import Click
from stitch_inferencer_ros.viewer.recording import Pass, RecordingFeed
from support.browser import FRAMES
from support.recordings import cut_off, write_video


def opened(path, **settings):
    """Also the list of passes that were started."""
    config, passes = load_config(settings={"mask.tools.model": "none", **settings}), []

    def start():
        source = open_source(path, config)
        passes.append(Pass(source, ((frame, None) for frame in source), Pipeline(config)))
        return passes[-1]

    return closing(RecordingFeed(start)), passes


def row(feed, index):
    while not (shot := feed.shot(index, ())):
        pass
    return shot.row


def click(feed, index):
    row(feed, index)
    return feed.add(Click(kind="target", points=[(150, 110)], index=index)).id


def test_only_a_click_in_a_frame_left_behind_starts_a_new_pass_and_ids_stay(recording):
    opening, passes = opened(recording[0])
    with opening as feed:
        assert (click(feed, 2), click(feed, 5), len(passes)) == (1, 2, 1)
        feed.remove("target", 1)
        assert (click(feed, 3), len(passes)) == (3, 2)
        assert [[target["id"] for target in row(feed, index)["targets"]] for index in (2, 4, 6)] == [[], [3], [2, 3]]
        with pytest.raises(InputError, match="no target with id 1"):
            feed.remove("target", 1)


def test_a_tracker_that_answers_in_batches_starts_in_the_frame_that_was_clicked(recording):
    opening, _ = opened(recording[0], **{"tracking.tracker": "support.late_tracker:LateTracker"})
    with opening as feed:
        click(feed, 0)
        number = click(feed, 2)  # the pipeline has been fed frames past this one
        row(feed, 8)
        first = feed.track(Name("target", number))[0]
        assert (first["index"], first["x"], first["y"]) == (2, 150, 110)


def test_a_video_that_breaks_off_ends_there_and_says_why(phantom, tmp_path):
    images = [frame.image for frame in phantom.frames(FRAMES)]
    video = cut_off(write_video(tmp_path / "cut.mp4", images, movflags="faststart"), 0.7)
    with opened(video)[0] as feed:
        last, state = row(feed, 1000)["index"], feed.state()
    assert 0 < last == state["count"] - 1 < FRAMES - 1
    assert "cut.mp4" in state["problem"]
