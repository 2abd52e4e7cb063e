import pytest

from stitch_inferencer_ros import InputError
from stitch_inferencer_ros.poses.file import PoseFile

STAMP_NS, POSE = 1_700_000_000_250_000_000, [0.1, 0.2, 0.3, 0.0, 0.6, 0.0, 0.8]
ROW = "1700000000.25 0.1 0.2 0.3 0 0.6 0 0.8"
CSV, W_FIRST = ROW.replace(" ", ","), "1700000000.25 0.1 0.2 0.3 0.8 0 0.6 0"
HEADER = "stamp x y z qx qy qz qw"
ROS_POSE = ",".join([*(f"@position.{axis}" for axis in "xyz"), *(f"@orientation.{axis}" for axis in "xyzw")])

READ = {
    "TUM's own": f"# ground truth trajectory\n# file: 'a.bag'\n# timestamp tx ty tz qx qy qz qw\n{ROW} # a remark",
    "mixed separators": "1700000000.25\t0.1, 0.2, 0.3\t0 0.6 0 0.8",
    "unknown names in a comment": f"# t x y z q1 q2 q3 q4\n{ROW}",
    "remarks": f"# t x y z qw qx qy qz\n# z up, x forward, y left\n{W_FIRST}",
    "a sentence": f"# each line is time x y z qw qx qy qz, in seconds and metres\n{W_FIRST}",
    "bare axes": f"time x y z w x y z\n{W_FIRST}",
    "a title and empty rows": f'Arm 2,,,\n,,,\n"Time","X","Y","Z","Qx","Qy","Qz","Qw",\n{CSV},\n,,,,,,,',
    "units in brackets": "# t [ms] x [mm] y [cm] z (m) qx qy qz qw\n1700000000250 100 20 0.3 0 0.6 0 0.8",
    "a row of units": f"{HEADER}\ns mm mm mm - - - -\n1700000000.25 100 200 300 0 0.6 0 0.8",
    "one unit for all": "# t x y z [mm] qx qy qz qw\n1700000000.25 100 200 300 0 0.6 0 0.8",
    "units in names": "q0,qx,qy,qz,Frame,TxMm,ty_mm,tip_z_mm,time_us\n0.8,0,0.6,0,7,100,200,300,1700000000250000",
    "nanoseconds": f"{STAMP_NS} 0.1 0.2 0.3 0 0.6 0 0.8",
    "decimal commas": f"{HEADER}\n{ROW}".replace(" ", ";").replace(".", ","),
    "decimal commas and spaces": ROW.replace(".", ","),
    "lost markers": f"{CSV}\n1,,,,,,,\n2,NaN,0,0,0,0,0,1\n3,0,0,0,0,0,0,0",
    "EuRoC": "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z [], "
    f"v_RS_R_x [m s^-1], b_w_RS_S_x [rad s^-1]\n{STAMP_NS},0.1,0.2,0.3,0.8,0,0.6,0,9,9",
    "rostopic": f"%time,field.header.seq,field.header.stamp,{ROS_POSE.replace('@', 'field.pose.pose.')},"
    f"field.twist.twist.linear.x\n{STAMP_NS + 10**7},4,{STAMP_NS},{CSV[14:]},9",
    "a stamp in two parts": f"Time,header.stamp.secs,header.stamp.nsecs,{ROS_POSE.replace('@', 'pose.')}\n"
    f"5,1700000000,250000000,{CSV[14:]}",
}
REFUSED = {
    "# nothing": "it has no poses",
    f"{ROW}\n1 0 0 0": "line 2: expected eight numbers",
    "0 0 0 0 0 0 0 3": "line 1: its quaternion has the length 3",
    "0 0 nan 0 0 0 0 1": "every pose in it is NaN",
    "0 0 zero 0 0 0 0 1": "line 1: 'zero' is not a number",
    "50000000000 0 0 0 0 0 0 1": "not a time in seconds",
    "12:00:01.5,0,0,0,0,0,0,1": "a time of day",
    "x" * 10**5: "line 1: it is too long",
    "PK\3\4" + 26 * "\0" + "[Content_Types].xml": "a spreadsheet",
    "t,x,y,z,roll,pitch,yaw\n0,0,0,0,0,0,0": "Euler angles",
    "# frame t x y z rx ry rz\n0 0 0 0 0 0 0 1": "Euler angles",
    "0 0 0 0 0 0 0": "Euler angles",
    "t r11 r12 r13 tx r21 r22 r23 ty r31 r32 r33 tz\n0 1 0 0 0 0 1 0 0 0 0 1 0": "matrices",
    "1 0 0 0 0 1 0 0 0 0 1 0": "matrices",
    "frame x y z qx qy qz qw\n0 0 0 0 0 0 0 1": "frame numbers",
    "\n".join(f"{number} 0 0 0 0 0 0 1" for number in (1, 2, 3)): "count frames",
    "\n".join(f"1.7E+18 {x} 0 0 0 0 0 1" for x in range(3)): "rounded",
    f"# t x y z q0 q1 q2 q3\n{W_FIRST}": "no column qx, qy, qz",
    f"# quaternions are wxyz\n{W_FIRST}": "line 1 says 'wxyz'",
    f"# units: mm\n{ROW}": "line 1 says 'units: mm'",
    f"t x[in] y[in] z[in] qx qy qz qw\n{ROW}": "column 2 is in 'inch'",
    f"{HEADER} tool_x\n{ROW} 0": "both 'x' and 'tool_x'",
    f"{HEADER}\n7 {ROW}": "it has 9 values, and the header names 8",
}


def read(tmp_path, text, encoding="utf-8", newline=None):
    (tmp_path / "poses.txt").write_text(text + "\n", encoding, newline=newline)
    return list(PoseFile(tmp_path / "poses.txt"))


@pytest.mark.parametrize("kind", READ)
def test_a_pose_is_read_as_the_file_means_it(tmp_path, kind):
    (found,) = read(tmp_path, READ[kind])
    assert (found.stamp_ns, found.pose) == (STAMP_NS, pytest.approx(POSE))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_is_read(tmp_path, encoding):
    (found,) = read(tmp_path, f"{HEADER} qualité\n{ROW} très".replace(" ", "\t"), encoding, "\r\n")
    assert (found.stamp_ns, found.pose) == (STAMP_NS, POSE)


def test_whole_stamps_are_times_once_they_have_a_unit_and_frames_keep_their_names(tmp_path):
    rows = "".join(f"\n{ms},/robot,hand,0,0,0,0,0,0,1" for ms in (0, 1000, 2000))
    found = read(tmp_path, "t[ms],header.frame_id,child_frame_id,x,y,z,qx,qy,qz,qw" + rows)
    assert [one[:3] for one in found] == [(seconds * 10**9, "robot", "hand") for seconds in range(3)]


@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_a_bad_file_is_refused_by_its_cause(tmp_path, text):
    with pytest.raises(InputError, match=rf"poses\.txt: .*{REFUSED[text]}"):
        read(tmp_path, text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"poses\.txt: No such file"):
        PoseFile(tmp_path / "poses.txt")
