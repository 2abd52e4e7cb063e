"""Times the live graph, from the camera's publishing a frame to a subscriber's receiving its targets."""

import time
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Final

from stitch_inferencer_ros.config import Config
from stitch_inferencer_ros.config.loading import changed
from stitch_inferencer_ros.evaluation.benchmark.figures import MEGABYTE, Figures, Spread, WarmUp
from stitch_inferencer_ros.evaluation.benchmark.workload import WARM_UP_FRAMES, Clip, Eyes, Workload
from stitch_inferencer_ros.io.messages.codec import Message, stamp_ns_of
from stitch_inferencer_ros.nodes.base.interface import (
    CAMERA_POSE,
    DEPTH_IMAGE,
    DIAGNOSTICS,
    HOMOGRAPHY,
    SURFACE_POINTS,
    TARGETS,
    TARGETS_3D,
)
from stitch_inferencer_ros.nodes.clients.client import PATIENCE_S, Client, private_graph

_SETTLE_S: Final = 1.5  # for the last results, and for diagnostics that include them
_RESULT_WAIT_S: Final = 5.0  # bounded, since a tracker that works in batches answers no frame by itself
_TIMED: Final = ("hop", "work", "send")  # what the nodes' diagnostics have percentiles of
_MEMORY_EVERY: Final = 10


class Stopwatch:
    """Sends frames, and times their last result."""

    def __init__(self, client: Client) -> None:
        self.latencies_ms: list[float] = []
        self.lost_frames = 0
        self.received: Counter[str] = Counter()  # in stereo, the depth images, clouds and poses
        self.last_result_s = 0.0
        self._client = client
        self._sent_s: dict[int, float] = {}
        self._last_stamp_ns = self._stitched_ns = 0
        client.listen(TARGETS_3D if len(client.eyes) > 1 else TARGETS, self._take_result)
        client.listen(HOMOGRAPHY.under(client.eyes[0]), self._take_homography)
        for topic in (DEPTH_IMAGE, SURFACE_POINTS, CAMERA_POSE) if len(client.eyes) > 1 else ():
            client.listen(topic, partial(self._count, topic.name))

    def begin(self, eyes: Eyes) -> None:
        """Sends the first frame until it has a result. It is not timed, as the nodes are still starting."""
        self._sent_s[eyes[0].stamp_ns] = time.perf_counter()
        self._client.send_until(eyes, lambda: self.latencies_ms)
        self.reset()

    def send(self, eyes: Eyes) -> None:
        self._sent_s[eyes[0].stamp_ns] = time.perf_counter()
        self._client.send(eyes)

    def wait_for(self, eyes: Eyes) -> None:
        """Until this frame has its result, or a later one has, which means that it was dropped."""
        self._client.spin(_RESULT_WAIT_S, lambda: self._last_stamp_ns >= eyes[0].stamp_ns)

    def wait_until_stitched(self, eyes: Eyes) -> None:
        """From then on, a later frame cannot displace this one."""
        self._client.spin(_RESULT_WAIT_S, lambda: self._stitched_ns == eyes[0].stamp_ns)

    def reset(self) -> None:
        self.latencies_ms, self.lost_frames, self._last_stamp_ns = [], 0, 0
        self._sent_s.clear()
        self.received.clear()

    def _take_result(self, targets: Message) -> None:
        stamp_ns = stamp_ns_of(targets.header)
        if not targets.stale and (sent_s := self._sent_s.pop(stamp_ns, None)):
            self.last_result_s, self._last_stamp_ns = time.perf_counter(), stamp_ns
            self.latencies_ms.append(1000 * (self.last_result_s - sent_s))

    def _count(self, topic: str, _: Message) -> None:
        self.received[topic] += 1

    def _take_homography(self, homography: Message) -> None:
        self._stitched_ns = stamp_ns_of(homography.header)
        self.lost_frames += homography.status == homography.LOST


class NodeReports:
    """The latest diagnostics of each node. Their percentiles cover the last 300 frames that it processed."""

    def __init__(self, client: Client) -> None:
        self._prefix = f"{client.namespace}/"
        self._values: dict[str, dict[str, str]] = {}
        client.listen(DIAGNOSTICS, self._take)

    def stages_ms(self, nodes: Iterable[str]) -> dict[str, Spread]:
        stages = {}
        for node in nodes:
            values = self._values.get(node, {})
            for timed in (*_TIMED, "segmentation.work", "depth.work", "surface.work"):
                if f"{timed}_p50_ms" in values:
                    stages[f"{node} {timed}"] = Spread(*(float(values[f"{timed}_p{rank}_ms"]) for rank in (50, 95, 99)))
        return stages

    def backends(self) -> dict[str, str]:
        """A back end is given as "LIBRARY on DEVICE"."""
        return {key: text for values in self._values.values() for key, text in values.items() if " on " in text}

    def _take(self, diagnostics: Message) -> None:
        for status in diagnostics.status:
            self._values[status.name.removeprefix(self._prefix)] = {pair.key: pair.value for pair in status.values}


def bench_live(config: Config, workload: Workload, rate_hz: float, one_process: bool) -> Figures:
    clip = Clip(workload, rate_hz)
    config = changed(config, {"node.stale_after_s": PATIENCE_S})  # pauses between the phases are no fault
    start_s = time.perf_counter()
    graph = private_graph(config, stereo=workload.stereo, masks_given=workload.masks_given, one_process=one_process)
    with graph as client:
        stopwatch, reports = Stopwatch(client), NodeReports(client)
        stopwatch.begin(next(clip.play(0, 1)))
        start_up_s = time.perf_counter() - start_s
        for box in workload.boxes():
            client.add_target(box)
        for eyes in clip.play(1, WARM_UP_FRAMES - 1):
            stopwatch.send(eyes)
            stopwatch.wait_for(eyes)
        warm_up = WarmUp(start_up_s, Spread.of(stopwatch.latencies_ms))

        stopwatch.reset()
        peak_bytes = client.memory_bytes()
        start_s = time.perf_counter()
        for count, eyes in enumerate(clip.play(WARM_UP_FRAMES, workload.frames), 1):
            stopwatch.send(eyes)
            if count % _MEMORY_EVERY == 0:
                peak_bytes = {name: max(size, peak_bytes[name]) for name, size in client.memory_bytes().items()}
            client.spin(start_s + count / rate_hz - time.perf_counter())
        client.wait_until(lambda: stopwatch.latencies_ms)
        client.spin(_SETTLE_S)

        results = len(stopwatch.latencies_ms)
        duration_s = max(stopwatch.last_result_s - start_s, workload.frames / rate_hz)
        return Figures(
            backends=reports.backends(),
            warm_up=warm_up,
            stages_ms=reports.stages_ms(client.nodes),
            end_to_end_ms=Spread.of(stopwatch.latencies_ms),
            frames_per_s=results / duration_s,
            lost_frames=stopwatch.lost_frames,
            dropped_frames=workload.frames - results,
            peak_memory_mb={name: size / MEGABYTE for name, size in peak_bytes.items()},
        )
