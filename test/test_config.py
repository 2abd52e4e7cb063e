import pytest

from stitch_inferencer_ros import Config, InputError, load_config
from stitch_inferencer_ros.config.loading import SETTINGS, changed, parse_assignments, settings_of


def test_settings_override_the_file_and_the_file_the_preset(tmp_path):
    file = tmp_path / "c.yaml"
    file.write_text("preset: paper\npanorama:\n  seam_px: 7\n  max_age_s: 30\nroi:\n")
    config = load_config(file, {"panorama.max_age_s": 5})
    assert (config.align.aligner, config.panorama.seam_px, config.panorama.max_age_s) == ("lightglue", 7, 5)


def test_a_preset_applies_in_the_constructor_too():
    config = Config(preset="paper", roi={"kind": "external"})
    assert (config.roi.kind, config.panorama.seam_px) == ("external", 201)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_ros_parameter_file_as_windows_saves_it(tmp_path, encoding):
    file = tmp_path / "c.yaml"
    file.write_bytes("/**:\r\n  ros__parameters:\r\n    panorama.max_age_s: 30 # é\r\n".encode(encoding))
    assert load_config(file).panorama.max_age_s == 30.0


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_every_setting_survives_a_round_trip(preset):
    config = Config(preset=preset)
    assert settings_of(config).keys() == SETTINGS.keys()
    assert changed(config, {}) == config


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("roi.knid=frame", "roi.knid: no such setting; did you mean roi.kind?"),
        ("roi.kind=round", "roi.kind: Input should be"),
        ("panorama.max_age_s=nan", "panorama.max_age_s"),
        ("panorama.seam_px=-1", "panorama.seam_px"),
        ("roi.kind", "expected KEY=VALUE"),
        ("input.crop=[1,", "input.crop"),
    ],
)
def test_a_bad_setting_is_refused_by_name(assignment, message):
    with pytest.raises(InputError, match=message):
        load_config(settings=parse_assignments([assignment]))


@pytest.mark.parametrize("text", ["a: [", "- 1", "colour: red", None])
def test_a_bad_file_is_refused_by_name(tmp_path, text):
    file = tmp_path / "bad.yaml"
    if text:
        file.write_text(text)
    with pytest.raises(InputError, match=r"bad\.yaml"):
        load_config(file)
