import pytest

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.targets import Box
from stitch_inferencer_ros.io.points import read_points


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_points_and_boxes_as_any_editor_saves_them(encoding, tmp_path):
    (tmp_path / "points.json").write_bytes("[\r\n\t[30, 4.5],\r\n\t[1e1, 2, 3, 4.0]\r\n]\r\n".encode(encoding))
    assert read_points(tmp_path / "points.json") == [Box(30, 4.5), Box(10, 2, 3, 4)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ("[[1, 2],", "not valid JSON.* line 1"),
        ('{"x": 1}', "expected a list"),
        ("[1, 2]", "entry 1 is 1"),
        ("[[1, 2], [1, 2, 3]]", "entry 2"),
        ("[[NaN, 2]]", "NaN is not a finite number"),
        ("[[1, true]]", "true is not a finite number"),
        ('[["1,5", 2]]', '"1,5" is not a finite number'),
        (f"[[1, {10**400}]]", "not a finite number"),
    ],
)
def test_anything_else_is_refused(text, cause, tmp_path):
    (tmp_path / "points.json").write_text(text)
    with pytest.raises(InputError, match=f"points.json: .*{cause}"):
        read_points(tmp_path / "points.json")
