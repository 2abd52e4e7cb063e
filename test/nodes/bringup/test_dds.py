import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.nodes.bringup.dds import (
    PROFILE_VARIABLES,
    dds_environment,
    non_blocking_dds,
    shipped_profile,
)

NEW_NAME, OLD_NAME = PROFILE_VARIABLES
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    """A copy that no library sees, so that these tests cannot widen this process's discovery."""
    monkeypatch.setattr(os, "environ", {"ROS_DISTRO": "kilted", RANGE: "LOCALHOST"})
    return os.environ


def node_profile(nodes=("mask_node",)):
    with non_blocking_dds(nodes):
        return ElementTree.parse(os.environ[NEW_NAME]), os.environ[RANGE]


def texts(profile, tag):
    return [element.text for element in profile.iterfind(f".//{{*}}{tag}")]


def test_the_shipped_profile_adds_no_udp_transport_to_that_of_ros():
    assert texts(ElementTree.parse(shipped_profile()), "type") == ["SHM"]


@pytest.mark.parametrize(("distro", "variable"), [("jazzy", OLD_NAME), ("kilted", NEW_NAME), ("lyrical", NEW_NAME)])
def test_each_distribution_gets_the_variable_that_it_reads(environment, distro, variable):
    environment["ROS_DISTRO"] = distro
    assert dds_environment() == {variable: str(shipped_profile())}


@pytest.mark.parametrize("reach", ["SUBNET", "OFF"])
def test_a_node_never_waits_for_the_network(environment, reach):
    environment[RANGE] = reach
    profile, reach_used = node_profile()
    assert (texts(profile, "type"), texts(profile, "non_blocking_send")) == (["SHM", "UDPv4"], ["true"])
    assert (reach_used, texts(profile, "builtin")) == (reach, [])


def test_the_segment_grows_with_the_nodes_of_a_process_up_to_the_shipped_one():
    processes = ["mask_node"], ["mask_node", "stitch_node"], 3 * ["stitch_node"]
    assert [int(*texts(node_profile(nodes)[0], "segment_size")) / 2**20 for nodes in processes] == [32, 96, 128]


def test_localhost_and_its_peers_move_into_the_profile_for_this_process_only(environment):
    environment["ROS_STATIC_PEERS"] = "127.0.0.2;localhost;"
    before = dict(environment)
    profile, reach = node_profile()
    assert (reach, texts(profile, "address")) == ("SYSTEM_DEFAULT", ["127.0.0.2", "127.0.0.1", "127.0.0.1"])
    assert environment == before


def test_a_peer_without_an_address_is_refused(environment):
    environment["ROS_STATIC_PEERS"] = "no..name"
    with pytest.raises(InputError, match=r"ROS_STATIC_PEERS: 'no\.\.name'"):
        node_profile()


def test_our_profile_counts_as_ours_when_the_user_exports_it(environment, tmp_path):
    environment[OLD_NAME] = str(shutil.copy(shipped_profile(), tmp_path))
    with non_blocking_dds(["mask_node"]):
        assert environment[OLD_NAME] == environment[NEW_NAME]
        assert "non_blocking_send" in Path(environment[NEW_NAME]).read_text()


def test_the_users_profile_is_left_in_force(environment):
    environment[OLD_NAME] = "theirs.xml"
    before = dict(environment)
    with non_blocking_dds(["mask_node"]):
        assert environment == before
    assert dds_environment() == {}


def test_a_profile_in_the_working_folder_cannot_open_the_discovery_range(environment, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("DEFAULT_FASTDDS_PROFILES.xml").touch()
    assert node_profile()[1] == "LOCALHOST"
