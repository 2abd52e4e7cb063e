import numpy as np
import pytest

from stitch_inferencer_ros.config import load_config
from stitch_inferencer_ros.config.input import InputConfig
from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.framing import cut, to_frame
from support.image_messages import smooth_image

PIXELS = np.arange(7 * 9, dtype=np.uint8).reshape(7, 9)


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({}, PIXELS),
        ({"part": "left"}, PIXELS[:, :4]),
        ({"part": "right"}, PIXELS[:, 5:]),
        ({"part": "top"}, PIXELS[:3]),
        ({"part": "bottom"}, PIXELS[4:]),
        ({"crop": (1, 2, 3, 4)}, PIXELS[2:6, 1:4]),
        ({"crop": (1, 2, 0, 0)}, PIXELS[2:, 1:]),
        ({"part": "right", "crop": (1, 0, 2, 0)}, PIXELS[:, 6:8]),
    ],
)
def test_parts_and_crops(settings, wanted):
    np.testing.assert_array_equal(cut(PIXELS, InputConfig(**settings)), wanted)


@pytest.mark.parametrize("crop", [(0, 0, 5, 0), (4, 0, 0, 0), (0, 6, 1, 2)])
def test_a_crop_outside_its_part_is_refused(crop):
    with pytest.raises(InputError, match=r"input\.crop: .* does not fit in 4 x 7"):
        cut(PIXELS, InputConfig(part="left", crop=crop))


@pytest.mark.parametrize("height", [31, 32])
def test_deinterlacing_removes_the_other_field_and_moves_nothing(height):
    image = smooth_image(48, height)
    combed = image.copy()
    combed[1::2] = 255 - image[1::2]
    frame = to_frame(combed, InputConfig(deinterlace=True))
    np.testing.assert_array_equal(frame[::2], image[::2])
    assert np.abs(frame.astype(int) - image)[:-1].max() <= 1


@pytest.mark.parametrize("settings", [{"significant_bits": 4}, {"start_s": 2, "end_s": 1}, {"crop": [1, 2]}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError, match=f"input.{list(settings)[-1]}"):
        load_config(settings={"input": settings})
