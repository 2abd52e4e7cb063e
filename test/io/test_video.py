import av
import cv2
import numpy as np
import pytest

from stitch_inferencer_ros.config.input import InputConfig
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.video import VideoFile, VideoWriter
from support.image_messages import smooth_image
from support.recordings import cut_off, noise_frames, write_video

IMAGES = [frame.image for frame in noise_frames(12, (64, 48))]
CONTAINERS = [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4"), ("a.mov", "mpeg4")]


def stamps_ms(path, **settings):
    return [round(frame.stamp_ns / 1e6) for frame in VideoFile(path, InputConfig(**settings))]


@pytest.mark.parametrize(("name", "codec"), [*CONTAINERS, *((name, "libx264") for name in ("a.avi", "a.ts", "a.h264"))])
def test_every_frame_comes_with_its_time(name, codec, tmp_path):
    still = [smooth_image()] * 12  # which the encoder stores out of order
    assert stamps_ms(write_video(tmp_path / name, still, codec=codec)) == list(range(0, 480, 40))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_the_frame_rate_may_vary(name, tmp_path):
    times_ms = [0, 20, 40, 300, 310, 900]
    assert stamps_ms(write_video(tmp_path / name, IMAGES[:6], times_ms)) == times_ms


def test_start_and_end(tmp_path):
    assert stamps_ms(write_video(tmp_path / "a.mp4", IMAGES), start_s=0.08, end_s=0.2) == [80, 120, 160]


def test_any_file_name_will_do(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = type(tmp_path)("opération:12 100%d.MP4")
    with VideoWriter(name, 25) as writer:
        writer.write(smooth_image())
    (frame,) = VideoFile(name)
    assert np.abs(frame.image.astype(int) - smooth_image()).mean() < 4


@pytest.mark.parametrize("share", [0.02, 0.5, 0.85])
@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_a_truncated_video_is_an_error(name, codec, share, tmp_path):
    path = cut_off(write_video(tmp_path / name, IMAGES * 4, codec=codec), share)
    with pytest.raises(InputError, match=f"{name}: .*truncated"):
        list(VideoFile(path))


def test_a_video_cut_between_two_frames_is_an_error_too(tmp_path):
    path = write_video(tmp_path / "a.mp4", IMAGES, movflags="faststart")
    with av.open(path) as container:
        position = [packet.pos for packet in container.demux()][8]
    path.write_bytes(path.read_bytes()[:position])
    with pytest.raises(InputError, match="truncated"):
        list(VideoFile(path))


def test_a_video_that_was_trimmed_by_its_edit_list_is_whole(tmp_path):
    path = write_video(tmp_path / "a.mp4", IMAGES * 25)
    data = bytearray(path.read_bytes())
    for box, offset in ((b"elst", 12), (b"mvhd", 20), (b"tkhd", 24)):
        duration = slice(data.index(box) + offset, data.index(box) + offset + 4)
        data[duration] = (int.from_bytes(data[duration]) // 25).to_bytes(4)
    path.write_bytes(data)
    assert len(list(VideoFile(path))) == len(IMAGES)


def test_real_clips_are_whole(real_data):
    for name in ("smoke.avi", "fast_motion.mp4", "endovis15_robotic/masks.avi"):
        video = VideoFile(real_data / "clips" / name)
        times_s = [frame.stamp_ns / 1e9 for frame in video]
        np.testing.assert_allclose(times_s, np.arange(video.count) / video.frame_rate_hz, atol=1e-3)


def test_odd_and_changing_sizes_are_written_into_one_playable_video(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 29.97) as writer:
        for size in [(63, 47), (64, 48), (65, 49), (200, 50), (1, 1)]:
            writer.write(smooth_image(*size))
    player = cv2.VideoCapture(str(tmp_path / "a.mp4"))
    pictures = [player.read()[1] for _ in range(5)]
    assert {picture.shape for picture in pictures} == {(48, 64, 3)}
    assert player.get(cv2.CAP_PROP_FPS) == pytest.approx(29.97)
    assert np.abs(pictures[1][..., ::-1].astype(int) - smooth_image(64, 48)).mean() < 4
