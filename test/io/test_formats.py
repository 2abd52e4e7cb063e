import io
import struct
import tarfile
import zipfile

import numpy as np
import pytest

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.io.sources import open_source
from support.image_messages import compressed, smooth_image

JPEG = compressed(smooth_image(), ".jpg").data.tobytes()
DATA_SET = struct.pack("<HH2sH", 8, 5, b"CS", 10) + b"ISO_IR 100" + JPEG * 5


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("0.jpg", JPEG)


def tarred(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("0.jpg"))


WRITERS = {
    "DICOM": lambda file: file.write(bytes(128) + b"DICM" + DATA_SET),
    "DICOM with a TIFF header": lambda file: file.write(b"II*\0".ljust(128, b"\0") + b"DICM" + DATA_SET),
    "DICOM without a preamble": lambda file: file.write(DATA_SET),
    "ZIP": zipped,
    "tar": tarred,
    "NumPy": lambda file: np.save(file, smooth_image()),
    "playlist": lambda file: file.write(b"#EXTM3U\n#EXTINF:2,\n0.ts\n"),
}


@pytest.mark.parametrize("form", WRITERS)
def test_a_format_that_is_not_read_is_named_whatever_the_file_is_called(form, tmp_path):
    WRITERS[form](file := io.BytesIO())
    (tmp_path / "IM0001").write_bytes(file.getvalue())
    for path in (tmp_path / "IM0001", tmp_path):
        with pytest.raises(InputError, match=f"IM0001: it is .*{form.split()[0]}.*, which is not read"):
            open_source(path)


def test_frames_of_another_format_do_not_vanish_from_a_folder(tmp_path):
    (tmp_path / "frame2.heic").touch()
    with pytest.raises(InputError, match=r"no images and no bag, only \.heic files"):
        open_source(tmp_path)
    (tmp_path / "frame1.jpg").write_bytes(JPEG)
    with pytest.raises(InputError, match=r"frame2\.heic: this frame is a HEIC file"):
        open_source(tmp_path)
    (tmp_path / "frame2.jpg").write_bytes(JPEG)
    assert open_source(tmp_path).count == 2
