"""Plays the scene through the stages, and writes the video."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from stitch_inferencer_ros.config import Config, load_config
from stitch_inferencer_ros.core.arrays import size_of
from stitch_inferencer_ros.demo.inputs import Inputs
from stitch_inferencer_ros.demo.offline import OfflinePlayer
from stitch_inferencer_ros.demo.player import Player
from stitch_inferencer_ros.demo.scene import Scene
from stitch_inferencer_ros.drawing.annotations import Pen
from stitch_inferencer_ros.io.video.files import VideoWriter
from stitch_inferencer_ros.phantom import FRAME_RATE_HZ, StereoPhantom, write_segmenter
from stitch_inferencer_ros.runtime.threads import limit_threads


@contextmanager
def open_player(scene: Scene, *, live: bool, masks_given: bool) -> Iterator[Player]:
    stereo = isinstance(scene.phantom, StereoPhantom)
    with TemporaryDirectory() as folder:
        config = _config(scene, Path(folder))
        limit_threads(config)
        if not live:
            yield OfflinePlayer(config, stereo=stereo, masks_given=masks_given)
            return
        from stitch_inferencer_ros.demo.live import LivePlayer
        from stitch_inferencer_ros.nodes.clients.client import private_graph

        with private_graph(config, stereo=stereo, masks_given=masks_given) as client:
            yield LivePlayer(client)


def play(
    scene: Scene, player: Player, indices: Iterable[int], video_file: Path, inputs: Inputs, *, masks_given: bool
) -> None:
    """The video has the camera's picture on the left, and the overlay on the right."""
    with VideoWriter(video_file, FRAME_RATE_HZ) as video:
        for index in indices:
            eyes = scene.exposures(index)
            inputs.add(index, eyes)
            output = player.process([eye.as_frame(with_mask=masks_given) for eye in eyes])
            if index == 0:
                for box in scene.boxes():
                    player.add_target(box)
            scene.score(index, eyes[0], output)
            picture = np.hstack([eyes[0].image, output.overlay])
            pen = Pen.for_frame(size_of(output.overlay))
            pen.write(picture, "camera", 0, pen.line_px)
            video.write(picture)


def _config(scene: Scene, folder: Path) -> Config:
    settings = {
        "segmentation.model": str(write_segmenter(folder / "organs.onnx")),
        "node.panorama_folder": str(folder),
        "node.stale_after_s": 600,  # this camera waits for the results, however slow the machine
    }
    if isinstance(scene.phantom, StereoPhantom):
        settings["stereo.calibration"] = str(scene.phantom.write_calibration(folder / "calibration.yaml"))
    return load_config(settings=settings)
