import pytest

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.yaml_file import parse_yaml, read_mapping


def aliases(levels):
    """Nine to the power of `levels` numbers, in a few hundred bytes."""
    return f"[&a{levels} {aliases(levels - 1)}" + f", *a{levels}" * 8 + "]" if levels else "1"


def test_scalars_stay_text_and_aliases_work():
    content = parse_yaml("a: &x {b: 010, c: }\nd: {<<: *x, c: no}\ne: !!python/tuple [*x]")
    assert content == {"a": {"b": "010", "c": None}, "d": {"b": "010", "c": "no"}, "e": [{"b": "010", "c": None}]}


UNUSABLE = {
    "aliases": (f"a: {aliases(10)}", "limit of 10000 values"),
    "aliases of a long text": (f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 100}]", "limit of 10000 values"),
    "merges": (
        "m0: &m0 {a: 1}\n" + "".join(f"m{n + 1}: &m{n + 1} {{<<: [*m{n}, *m{n}]}}\n" for n in range(40)),
        "limit",
    ),
    "a cycle": ("a: &a\n  b: *a", "limit of 16 levels"),
    "deep": ("a: " + "[" * 600 + "]" * 600, "limit of 16 levels"),
    "large": ("#" * 2**19, "limit of 256 KiB"),
    "a tag": ("a: !include b.yaml", "line 1: the tag !include"),
    "code": ("a: !!python/name:os.getcwd", "the tag"),
    "a list as key": ("[a]: 1", "a key must be a name"),
    "two documents": ("a: 1\n---\nb: 2", "line 2: expected a single document"),
    "an escape": (r'a: "\UFFFFFFFF"', "not valid YAML"),
    "binary": ("a: \0", "not valid YAML"),
    "a key twice": ("a: 1\nb: 2\na: 3", "line 3: a is given twice"),
}


@pytest.mark.parametrize(("text", "cause"), UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_file_is_refused_in_one_short_line(tmp_path, text, cause):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.yaml: [^\n]*{cause}[^\n]{{0,100}}$"):
        read_mapping(tmp_path / "bad.yaml")
