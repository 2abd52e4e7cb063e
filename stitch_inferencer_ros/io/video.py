"""Video files, in and out."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2
from av.container import InputContainer
from av.video.stream import VideoStream

from stitch_inferencer_ros.config.input import InputConfig
from stitch_inferencer_ros.core.arrays import Array, Image, size_of
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.frames import MAX_PIXELS, Frame
from stitch_inferencer_ros.io.framing import check_size
from stitch_inferencer_ros.io.naming import naming
from stitch_inferencer_ros.io.recording import Recording

# A playlist must not make FFmpeg open anything else.
DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS), "protocol_whitelist": "none"}
# Quick and on one thread: the encoder shares its cores with the pipeline.
ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "23", "threads": "1", "g": "60"}
BT_601 = 6  # the colour matrix that frames are converted with; players assume another for large videos


class VideoFile(Recording):
    """A video's pictures, stamped with their own times from its first picture on, so the frame rate may vary."""

    def __init__(self, path: Path, config: InputConfig | None = None) -> None:
        config = config or InputConfig()
        self._path = path
        self._start_ns = round(config.start_s * 1e9)
        self._end_ns = round(config.end_s * 1e9) or math.inf
        with self._opened() as (_, stream):
            self.frame_rate_hz = float(stream.average_rate or config.frame_rate_hz)
            whole = not (config.start_s or config.end_s)
            self.count = (stream.frames or None) if whole else None

    def __iter__(self) -> Iterator[Frame]:
        with self._opened() as (container, stream):
            clock = _Clock(stream, self.frame_rate_hz)
            for picture in _decoded(container, stream):
                stamp_ns = clock.stamp_ns(picture)
                if stamp_ns >= self._end_ns:
                    return
                if stamp_ns >= self._start_ns:
                    yield Frame(picture.to_ndarray(format="rgb24"), stamp_ns)

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        # Opened by Python, because FFmpeg would read a colon or a percent sign in the name as an instruction.
        with naming(self._path), self._path.open("rb") as file:
            try:
                with av.open(file, "r", options=DECODER_OPTIONS, metadata_errors="ignore") as container:
                    stream = container.streams.best("video")
                    if not isinstance(stream, VideoStream) or stream.codec_context is None:
                        raise InputError("it has no video stream that can be decoded")
                    if container.format.name == "tty":  # FFmpeg would film any text file
                        raise InputError("it is text, not a video")
                    if stream.width:
                        check_size((stream.width, stream.height))
                    stream.thread_count = 1  # decoding ahead in threads would slow the pipeline's frames
                    yield container, stream
            except av.FFmpegError as error:
                raise InputError(f"not a video, or a truncated or corrupt one ({error.strerror})") from None


class _Clock:
    """Stamps from 0 that always advance, since one that went back would end the map."""

    def __init__(self, stream: VideoStream, frame_rate_hz: float) -> None:
        self._tick_s = stream.time_base or Fraction(0)
        self._period_s = 1 / Fraction(frame_rate_hz)
        # AVI stores no presentation times, and those that FFmpeg makes up for it are in the order of decoding.
        self._by_dts = stream.container.format.name == "avi"
        self._origin_s: Fraction | None = None
        self._time_s = -self._period_s

    def stamp_ns(self, picture: av.VideoFrame) -> int:
        ticks = picture.dts if self._by_dts else picture.pts
        last_s, self._time_s = self._time_s, self._time_s + self._period_s
        if ticks is not None:
            if self._origin_s is None:
                self._origin_s = ticks * self._tick_s - self._time_s
            if (stated_s := ticks * self._tick_s - self._origin_s) > last_s:
                self._time_s = stated_s
        return round(self._time_s * 10**9)


def _decoded(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
    """FFmpeg ends a file that was cut off as quietly as a whole one, so hold it to the length that it promises."""
    packets, start_s, end_s = 0, 0.0, 0.0
    for packet in container.demux():
        time = packet.dts if packet.pts is None else packet.pts
        if time is not None and packet.time_base:
            start_s = min(start_s, float(time * packet.time_base))
            end_s = max(end_s, float((time + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index == stream.index:
            if packet.is_corrupt:
                raise InputError(f"the video is truncated or corrupt after {packets} frames")
            packets += packet.size > 0
            yield from stream.decode(packet)
    period_s = 1 / float(stream.average_rate or 1)
    promised_s = (container.duration or 0) / av.time_base
    trimmed = "mp4" in container.format.name and end_s >= promised_s - period_s / 2  # its count is the original's
    if stream.frames > packets and end_s - start_s < (stream.frames - 0.5) * period_s and not trimmed:
        raise InputError(f"the video is truncated: it has {packets} of its {stream.frames} frames")
    if "matroska" in container.format.name and end_s - start_s < promised_s - 1.5 * period_s:  # it states no count
        raise InputError(f"the video is truncated: it has {end_s:.2f} of its {promised_s:.2f} seconds")


class VideoWriter:
    """H.264 that any player shows. The first image sets the size, and later ones are fitted into it."""

    def __init__(self, path: Path, frame_rate_hz: float) -> None:
        self._path = path
        self._container = av.open(f"file:{path}", "w")
        rate = Fraction(max(frame_rate_hz, 0.01)).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, ENCODER_OPTIONS)
        self._stream.codec_context.colorspace = BT_601
        self._indices = itertools.count()

    def write(self, image: Image) -> None:
        index = next(self._indices)
        if index == 0:
            self._stream.width, self._stream.height = (side + side % 2 for side in size_of(image))  # H.264's rule
        planes: Array = cv2.cvtColor(self._fitted(image), cv2.COLOR_RGB2YUV_I420)
        picture = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        picture.pts = index
        with naming(self._path):
            self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with naming(self._path), self._container:
            if self._stream.codec_context.is_open:
                self._container.mux(self._stream.encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _fitted(self, image: Image) -> Image:
        width, height = self._stream.width, self._stream.height
        factor = min(width / image.shape[1], height / image.shape[0])
        if not 1 <= factor < 1.01:
            size = [max(1, round(side * factor)) for side in size_of(image)]
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        return cv2.copyMakeBorder(image, 0, height - image.shape[0], 0, width - image.shape[1], cv2.BORDER_CONSTANT)
