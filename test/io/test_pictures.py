"""What a video says of its own pictures."""

import numpy as np
import PIL.Image
import PIL.PngImagePlugin
import pytest

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.sources import open_source
from stitch_inferencer_ros.sensing.stereo_sources import open_stereo_source
from support.recordings import numbered_images, write_video

BT_709_TO_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def test_hdr_gives_the_tissues_own_colour(tmp_path):
    def tag_as_pq(stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = 16, 9

    colour = np.array([180, 80, 60])
    light = (BT_709_TO_2020 @ (colour / 255) ** 2.4 * 203 / 10000) ** 0.1593  # white at 203 cd/m^2
    coded = np.rint(255 * ((0.8359 + 18.8516 * light) / (1 + 18.6875 * light)) ** 78.8438)
    (frame,) = open_source(write_video(tmp_path / "a.mp4", [np.full((48, 64, 3), coded, np.uint8)], set_up=tag_as_pq))
    assert frame.image[20, 20] == pytest.approx(colour, abs=8)

    (tags := PIL.PngImagePlugin.PngInfo()).add(b"cICP", bytes([9, 16, 0, 1]))
    (tmp_path / "exported").mkdir()
    PIL.Image.fromarray(np.full((48, 64, 3), coded, np.uint8)).save(tmp_path / "exported/0.png", pnginfo=tags)
    (frame,) = open_source(tmp_path / "exported")
    assert frame.image[20, 20] == pytest.approx(colour, abs=8)


@pytest.mark.parametrize(("name", "order"), [("a.ts", "tff"), ("a.mp4", "bff")])
def test_h265_fields_are_not_taken_for_frames(name, order, tmp_path):
    def interlace(stream):
        stream.options["x265-params"] += f":interlace={order}"

    video = write_video(tmp_path / name, numbered_images(8), codec="libx265", set_up=interlace)  # fewer get bad stamps
    with pytest.raises(InputError, match=r"each field .* weave"):
        list(open_source(video))


@pytest.mark.parametrize(("packing", "stack"), [(3, "horizontal"), (4, "vertical"), (2, "rows")])
def test_a_video_that_says_it_holds_two_eyes_is_not_stitched_as_one(packing, stack, tmp_path):
    def pack(stream):
        stream.options["x264-params"] = f"frame-packing={packing}"

    video = write_video(tmp_path / "a.mp4", numbered_images(2), set_up=pack)
    with pytest.raises(InputError, match=f"--stack {stack}"):
        list(open_source(video))
    assert len(list(open_stereo_source(video, stack=stack))) == 2
    assert len(list(open_source(video, Config(input={"part": "left"})))) == 2
