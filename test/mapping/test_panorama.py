"""What the panorama keeps."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from stitch_inferencer_ros import Frame
from stitch_inferencer_ros.core.geometry import Rect, transform, translation
from stitch_inferencer_ros.mapping.panorama.mosaic import FrameToDraw, Mosaic
from stitch_inferencer_ros.phantom import still, straight_pan
from support.stitching import (
    NO_TOOLS,
    SIZE,
    about_centre,
    in_frame,
    phantom,
    pipeline_with,
    psnr_in_any_light,
    unstamped,
)

MIDDLE = np.s_[90:150, 130:190]
RADIUS = np.hypot(*np.meshgrid(np.arange(320) - 160, np.arange(240) - 120))[..., None] / 160
BLOOD = (110, 8, 12)


def with_a_poor_rim(image):
    blurred = cv2.GaussianBlur(image, (0, 0), 2)
    return Frame((np.where(RADIUS > 0.5, blurred, image) * (1 - 0.5 * RADIUS**2)).astype(np.uint8), tool_mask=NO_TOOLS)


def test_tissue_is_kept_as_it_looked_in_the_middle_and_not_at_the_rim():
    scope, pipeline = phantom(straight_pan(8)), pipeline_with()
    results = list(pipeline.stream(with_a_poor_rim(scope.frame(index).image) for index in range(36)))
    shown, truth = in_frame(pipeline, results[12])[MIDDLE], scope.frame(12).clean[MIDDLE]
    assert shown.mean() / truth.mean() == pytest.approx(1, abs=0.12)
    assert psnr_in_any_light(shown, truth) > psnr_in_any_light(cv2.GaussianBlur(truth, (0, 0), 2), truth) + 2


def test_the_fall_off_of_the_light_is_taken_out_of_tissue_that_never_came_near_the_middle():
    scope, pipeline = phantom(straight_pan(8)), pipeline_with()
    *_, last = pipeline.stream(with_a_poor_rim(scope.frame(min(index, 20)).image) for index in range(30))
    rim = np.s_[100:140, 270:290]
    assert in_frame(pipeline, last)[rim].mean() > 1.1 * last.frame.image[rim].mean()


def test_smoke_replaces_no_clear_view():
    scope, pipeline = phantom(still), pipeline_with()
    for index in range(60):
        frame, smoke = unstamped(scope.frame(index)), np.clip((index - 10) / 50, 0, 0.6)
        image = np.where(
            frame.image.max(axis=2, keepdims=True) > 20, (1 - smoke) * frame.image + smoke * 190, frame.image
        )
        result = pipeline.process(replace(frame, image=image.astype(np.uint8)))
    blue = [picture[MIDDLE][..., 2].mean() for picture in (scope.frame(0).clean, in_frame(pipeline, result), image)]
    assert blue[1] - blue[0] < 0.25 * (blue[2] - blue[0])


def test_fresh_blood_shows_although_it_is_seen_only_towards_the_rim():
    scope, pipeline = phantom(lambda index: translation(min(6 * index, 90), 0)), pipeline_with()
    pool = np.s_[100:140, 55:90]  # it was in the middle at first
    for index in range(50):
        frame = unstamped(scope.frame(index))
        frame.image[pool] = BLOOD if index >= 20 else frame.image[pool]
        result = pipeline.process(frame)
    assert in_frame(pipeline, result)[110:130, 65:80, 1].mean() < 0.4 * scope.frame(49).clean[pool][..., 1].mean()


def test_a_poorer_view_that_agrees_makes_the_tissue_young():
    scope, pipeline = phantom(lambda index: translation(min(6 * index, 90), 0)), pipeline_with()
    list(pipeline.stream(unstamped(scope.frame(index)) for index in range(60)))
    panorama = pipeline.epoch_panorama()
    x, y = transform(panorama.map_to_panorama, (160, 120)).astype(int)
    assert panorama.age_s[y, x] < 0.35


def test_a_long_slow_pan_is_kept_whole_and_opens_a_day_later_with_its_ages(tmp_path):
    scope, pipeline, step_s, day_s = phantom(straight_pan(24)), pipeline_with(), 2.25, 86400
    frames = [replace(unstamped(scope.frame(i)), stamp_ns=round((1 + step_s * i) * 1e9)) for i in range(81)]
    results = list(pipeline.stream(frames))
    pipeline.save_map(tmp_path / "map.npz")
    resumed = pipeline_with()
    resumed.load_map(tmp_path / "map.npz")
    resumed.process(replace(frames[-1], stamp_ns=frames[-1].stamp_ns + day_s * 10**9))

    for one, later_s in ((pipeline, 0), (resumed, day_s)):
        panorama = one.epoch_panorama()
        assert panorama.image.shape[1] > 6.9 * SIZE[0]
        for index in (0, 30, 60):
            assert psnr_in_any_light(in_frame(one, results[index])[MIDDLE], scope.frame(index).clean[MIDDLE]) > 29
            x, y = transform(panorama.map_to_panorama @ results[index].frame_to_map, (160, 120)).astype(int)
            assert panorama.age_s[y, x] - later_s == pytest.approx(step_s * (80 - index - 6), abs=1.1 * step_s)


def test_the_panorama_gains_resolution_as_the_scope_comes_nearer():
    scope, pipeline = phantom(lambda index: about_centre(scale=0.97**index)), pipeline_with()
    *_, last = pipeline.stream(unstamped(scope.frame(index)) for index in range(36))
    scale = np.linalg.det((pipeline.epoch_panorama().map_to_panorama @ last.frame_to_map)[:2, :2]) ** 0.5
    assert 0.6 < scale < 1.1
    assert psnr_in_any_light(in_frame(pipeline, last)[MIDDLE], scope.frame(35).clean[MIDDLE]) > 30


@pytest.mark.parametrize(
    "settings", [{"margin_px": 200}, {"margin_px": 0}, {"canvas_scale": 0.1}, {"max_megapixels": 0.1}]
)
def test_any_settings_and_any_sliver_of_tissue_are_drawn(settings):
    scope, pipeline = (
        phantom(straight_pan(20)),
        pipeline_with({f"panorama.{key}": value for key, value in settings.items()}),
    )
    for index in range(14):
        pipeline.process(unstamped(scope.frame(index), np.s_[:, :250] if index < 3 else None))
    panorama = pipeline.epoch_panorama()
    assert np.array_equal(np.isfinite(panorama.age_s), panorama.image.any(axis=2))
    assert np.isfinite(panorama.age_s).mean() > 0.3


@pytest.mark.parametrize("bloody_s", [1.0, 3.0])
def test_where_two_joined_panoramas_differ_the_newer_counts(bloody_s):
    mosaics, clean = [], phantom(still, scope_radius=1).frame(0).clean
    bloody, everywhere = clean.copy(), ~NO_TOOLS
    bloody[:, 30:] = BLOOD
    for image, time_s in ((clean, 2.0), (bloody, bloody_s)):
        mosaics.append(mosaic := Mosaic(1, 1e6))
        view = FrameToDraw(image, everywhere, np.eye(3), image, everywhere, everywhere)
        mosaic.add(view, mosaic.expect(Rect.of(SIZE), np.eye(3)), time_s)
    mosaics[0].paste(mosaics[1].snapshot(), np.eye(3))
    expected = bloody if bloody_s > 2 else clean
    assert mosaics[0].snapshot().snapshot.image[120, 160] == pytest.approx(expected[120, 160].astype(int), abs=8)
