import pytest

from stitch_inferencer_ros import InputError
from stitch_inferencer_ros.config.poses import PosesConfig
from stitch_inferencer_ros.poses.recorded import open_poses
from support.poses import motion, pose_entry, tf_entry, write_tum
from support.recordings import START_NS, write_bag

MS = 10**6
LENS = motion((0, 0.1, 0), (0.002, 0, 0))


def stamp(ms):
    return START_NS + ms * MS


def carriage(ms, speed=1):
    return motion(shift=(speed * ms / 1e4, 0, 0.1))


def wrist(ms):
    return motion((0, 0, ms / 2e3))


def tf_entries(speed=1):
    """Two publishers at different rates."""
    entries = [tf_entry("/tf", stamp(ms), ("robot", "carriage", carriage(ms, speed))) for ms in range(0, 2001, 20)]
    entries += [tf_entry("/tf", stamp(ms), ("/carriage", "wrist", wrist(ms))) for ms in range(-5, 2046, 50)]
    return sorted(entries, key=lambda entry: entry[1])


def assert_follows(poses, times_ms, truth):
    for ms in times_ms:
        assert poses.at(stamp(ms), "camera").camera_to_base == pytest.approx(truth(ms), abs=1e-9), ms


def test_a_tum_file_is_interpolated_in_any_order_of_lines_and_of_frames(tmp_path):
    file = write_tum(tmp_path / "poses.tum", [(stamp(ms), carriage(ms)) for ms in reversed(range(0, 60_000, 10))])
    poses = open_poses(PosesConfig(source=str(file)))

    assert_follows(poses, (3, 36, 59_003, 3, 36), carriage)
    for wrong_ns in (0, stamp(10**8)):
        assert poses.at(wrong_ns).camera_to_base is None
        assert_follows(poses, [70], carriage)
    assert poses.at(stamp(0)).frame_id == "base"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"# nothing\n", "it has no poses"),
        (b"0 0 0 0 0 0 0 1\n1 0 0 0\n", "line 2: expected eight numbers"),
        (b"time,x,y,z,qx,qy,qz,qw\n", "line 1: expected eight numbers"),
        (b"0 0 0 0 0 0 0 3\n", "line 1: its quaternion has the length 3"),
        (b"0 0 nan 0 0 0 0 1\n", "line 1: it has a number that is not finite"),
        (b"1700000000000000000 0 0 0 0 0 0 1\n", "not a time in seconds"),
        (b"\xff" * 10**5, "line 1: it is too long"),
        (None, "No such file"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, content, words):
    if content:
        (tmp_path / "poses.txt").write_bytes(content)
    with pytest.raises(InputError, match=rf"poses\.txt: .*{words}"):
        open_poses(PosesConfig(source=str(tmp_path / "poses.txt")))


@pytest.mark.parametrize(("storage", "child"), [("mcap", ""), ("sqlite3", "camera"), ("ros1", "")])
def test_a_bags_pose_topic_is_read(tmp_path, storage, child):
    entries = [pose_entry("/arm/pose", stamp(ms), carriage(ms), child=child) for ms in (*range(0, 200, 10), 3000, 3010)]
    bag = write_bag(tmp_path / ("arm.bag" if storage == "ros1" else "arm"), entries, storage)
    poses = open_poses(PosesConfig(source="arm/pose"), bag)

    assert_follows(poses, (3, 103), carriage)
    assert "0.810 s older" in poses.at(stamp(1000)).problem
    assert_follows(poses, [3005], carriage)
    with pytest.raises(InputError, match=r"/arm/posture: no such file, .* which has /arm/pose"):
        open_poses(PosesConfig(source="/arm/posture"), bag)


def test_a_topic_needs_a_bag(tmp_path):
    with pytest.raises(InputError, match="only a bag has topics"):
        open_poses(PosesConfig(source="/arm/pose"), tmp_path / "video.mp4")


@pytest.mark.parametrize("storage", ["mcap", "ros1"])
def test_tf_is_chained_with_a_static_link_that_was_recorded_late(tmp_path, storage):
    entries = [*tf_entries(), tf_entry("/tf_static", stamp(1900), ("wrist", "camera", LENS))]
    bag = write_bag(tmp_path / ("arm.bag" if storage == "ros1" else "arm"), entries, storage)
    poses = open_poses(PosesConfig(source="tf"), bag)

    assert_follows(poses, range(0, 2000, 33), lambda ms: carriage(ms) @ wrist(ms) @ LENS)
    assert poses.at(stamp(1999), "camera").frame_id == "robot"


def test_each_pass_of_a_bag_whose_stamps_loop_gets_its_own_poses(tmp_path):
    entries = [*tf_entries(speed=1), *tf_entries(speed=2)]
    bag = write_bag(tmp_path / "arm", entries, log_times_ns=list(range(1, len(entries) + 1)))
    poses = open_poses(PosesConfig(source="/tf", hand_frame="wrist"), bag)

    for speed in (1, 2, 1):
        assert_follows(poses, range(0, 2000, 33), lambda ms, speed=speed: carriage(ms, speed) @ wrist(ms))
        assert poses.at(stamp(2200)).camera_to_base is None
