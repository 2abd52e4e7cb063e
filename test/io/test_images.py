import numpy as np
import PIL.Image
import pytest

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.images import list_images, read_image, read_labels, read_mask, write_image
from support.image_messages import smooth_image

TOOL = np.zeros((6, 8), np.uint8)
TOOL[2:4, 1:5] = 1


def with_palette(indices, *colours):
    picture = PIL.Image.fromarray(indices).convert("P")
    picture.putpalette([channel for colour in colours for channel in colour])
    return picture


def in_colours(background, tool):
    return PIL.Image.fromarray(np.array([background, tool], np.uint8)[TOOL])


MASKS = {
    "0 and 255": PIL.Image.fromarray(TOOL * 255),
    "0 and 1": PIL.Image.fromarray(TOOL),
    "one bit": PIL.Image.fromarray(TOOL > 0),
    "16 bits": PIL.Image.fromarray(TOOL.astype(np.uint16) * 256),
    "palette": with_palette(TOOL, (0, 0, 0), (128, 0, 0)),
    "palette with a coloured background": with_palette(TOOL, (68, 1, 84), (253, 231, 37)),
    "palette without colours": with_palette(TOOL, (0, 0, 0), (0, 0, 0)),
    "palette that an optimiser reordered": with_palette(1 - TOOL, (255, 255, 255), (0, 0, 0)),
    "faint blue": in_colours((0, 0, 0), (0, 0, 1)),
    "opaque RGBA": in_colours((0, 0, 0, 255), (255, 255, 255, 255)),
    "transparent layer": in_colours((255, 255, 255, 0), (255, 0, 0, 128)),
    "RGBA with an unused alpha channel": in_colours((0, 0, 0, 0), (255, 255, 255, 0)),
    "grey and alpha": in_colours((0, 255), (1, 255)),
}


@pytest.mark.parametrize("form", MASKS)
def test_every_form_of_mask_marks_the_same_pixels(form, tmp_path):
    MASKS[form].save(tmp_path / "mask.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.png"), TOOL * 255)


def test_an_empty_layer_marks_nothing(tmp_path):
    PIL.Image.new("RGBA", (8, 6), (255, 255, 255, 0)).save(tmp_path / "layer.png")
    assert not read_mask(tmp_path / "layer.png").any()
    assert not read_labels(tmp_path / "layer.png").any()


@pytest.mark.parametrize(
    "picture",
    [MASKS["palette that an optimiser reordered"], in_colours((255, 255, 255, 0), (255, 255, 255, 255))],
    ids=["white first in the palette", "on a transparent layer"],
)
def test_labels_painted_white_are_white(picture, tmp_path):
    picture.save(tmp_path / "labels.png")
    np.testing.assert_array_equal(read_labels(tmp_path / "labels.png"), TOOL * 255)


def test_labels_are_grey_values_or_palette_indices(tmp_path):
    for picture in (with_palette(TOOL * 2, *np.eye(3, dtype=int) * 99), in_colours((0, 0, 0), (2, 2, 2))):
        picture.save(tmp_path / "labels.png")
        np.testing.assert_array_equal(read_labels(tmp_path / "labels.png"), TOOL * 2)
    in_colours((0, 0, 0), (255, 0, 0)).save(tmp_path / "labels.png")
    with pytest.raises(InputError, match=r"labels\.png: .*not colours"):
        read_labels(tmp_path / "labels.png")


@pytest.mark.parametrize(("name", "mode"), [("é 1.PNG", "RGB"), ("a.png", "RGBA"), ("a.bmp", "RGB"), ("a.TIF", "RGB")])
def test_image_files_are_read_as_rgb(name, mode, tmp_path):
    PIL.Image.fromarray(smooth_image()).convert(mode).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), smooth_image())


def test_written_images_have_their_colours_in_another_reader(tmp_path):
    write_image(tmp_path / "vue é.png", smooth_image())
    with PIL.Image.open(tmp_path / "vue é.png") as picture:
        np.testing.assert_array_equal(picture, smooth_image())


def test_folders_are_listed_in_natural_order_without_stray_files(tmp_path):
    frames = ["frame1.png", "Frame2.JPG", "frame10.jpeg"]
    for name in [*frames, "._frame1.png", ".DS_Store", "Thumbs.db", "notes.txt", "frame3.png~"]:
        (tmp_path / name).touch()
    (tmp_path / "old.png").mkdir()
    assert [path.name for path in list_images(tmp_path)] == frames
