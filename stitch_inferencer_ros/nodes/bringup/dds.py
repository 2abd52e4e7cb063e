"""Sets Fast DDS up to deliver large images, and never to wait for a slow network."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from tempfile import NamedTemporaryFile
from xml.etree import ElementTree

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.core.share import share_folder

PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")

_SEGMENT_MIB = {"stitch_node": 64, "viewer_node": 2, "igtl_node": 2}
_RANGE_VARIABLE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_PROFILES_READ_UNASKED = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")  # in the working folder
_NODE_PROFILE = """\
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shm</transport_id>
      <type>SHM</type>
      <segment_size>{segment_size}</segment_size>
      <port_queue_capacity>{port_queue_capacity}</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>{sendSocketBufferSize}</sendBufferSize>
      <receiveBufferSize>{listenSocketBufferSize}</receiveBufferSize>
      <non_blocking_send>true</non_blocking_send>
      <maxInitialPeersRange>32</maxInitialPeersRange>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="stitch_node" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports><transport_id>shm</transport_id><transport_id>udp</transport_id></userTransports>
      <!-- ROS matches types by name, and the thread that looks them up has crashed a starting node. -->
      <propertiesPolicy><properties>
        <property><name>fastdds.type_propagation</name><value>disabled</value></property>
      </properties></propertiesPolicy>
      {discovery}
    </rtps>
  </participant>
</profiles>
"""
# Naming a unicast locator, even an empty one, keeps Fast DDS from listening for multicast.
_UNICAST_DISCOVERY = """\
<builtin>
  <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
  <initialPeersList>{peers}</initialPeersList>
</builtin>"""


def shipped_profile() -> Path:
    return share_folder() / "config" / "fastdds.xml"


def users_profiles() -> dict[str, Path]:
    """The profiles that the environment names, by variable. Ours, or a copy of it, is not the user's."""
    named = {variable: Path(os.environ[variable]) for variable in PROFILE_VARIABLES if os.environ.get(variable)}
    ours = shipped_profile().read_bytes()
    return {variable: file for variable, file in named.items() if not file.is_file() or file.read_bytes() != ours}


def dds_environment() -> dict[str, str]:
    """The variables that select the shipped profile; none if the user has chosen a profile."""
    return {} if users_profiles() else _selecting(shipped_profile())


def segment_bytes(nodes: Sequence[str]) -> int:
    """Shared memory for all outputs of a 1080p frame from these nodes. Fast DDS keeps every page of it in use."""
    return sum(_SEGMENT_MIB.get(node, 32) for node in nodes) * 2**20


@contextmanager
def non_blocking_dds(nodes: Sequence[str]) -> Iterator[None]:
    """Start ROS and the process's first node inside this. A profile of the user's is left in force.

    rclpy holds the GIL while it publishes, so a send that waits for a slow link stops every thread of the process.
    With the discovery range LOCALHOST, rmw_fastrtps adds a UDP transport that does wait. So that range is
    expressed in the profile instead, with the settings that rmw_fastrtps would make.
    """
    if users_profiles() or any(Path(name).exists() for name in _PROFILES_READ_UNASKED):
        with _environment(dds_environment()):
            yield
        return
    localhost = os.environ.get(_RANGE_VARIABLE) == "LOCALHOST"
    with NamedTemporaryFile("w", suffix=".xml") as file:
        file.write(_node_profile(nodes, [*_static_peers(), "127.0.0.1"] if localhost else []))
        file.flush()
        with _environment(_selecting(Path(file.name)) | ({_RANGE_VARIABLE: "SYSTEM_DEFAULT"} if localhost else {})):
            yield


def _node_profile(nodes: Sequence[str], peers: Sequence[str]) -> str:
    """With `peers`, it announces itself to those addresses alone. The sizes are at most the shipped profile's."""
    sizes = {element.tag.rpartition("}")[2]: element.text for element in ElementTree.parse(shipped_profile()).iter()}
    sizes["segment_size"] = str(min(segment_bytes(nodes), int(sizes["segment_size"] or 0)))
    locators = "".join(f"<locator><udpv4><address>{peer}</address></udpv4></locator>" for peer in peers)
    return _NODE_PROFILE.format(**sizes, discovery=_UNICAST_DISCOVERY.format(peers=locators) if peers else "")


def _static_peers() -> Iterator[str]:
    # Resolved here, because Fast DDS drops a whole profile for one bad name, and would then discover the subnet.
    for name in filter(None, map(str.strip, os.environ.get("ROS_STATIC_PEERS", "").split(";"))):
        try:
            yield socket.gethostbyname(name)
        except (OSError, UnicodeError) as error:
            raise InputError(f"ROS_STATIC_PEERS: {name!r} has no IPv4 address ({error})") from None


def _selecting(profile: Path) -> dict[str, str]:
    """Jazzy knows only the variable's old name, and later versions warn about that. PyPI's wheels set no ROS_DISTRO."""
    distro = os.environ.get("ROS_DISTRO") or ("kilted" if any(distributions(name="ros-rclpy")) else "")
    new_name, old_name = PROFILE_VARIABLES
    names = {"jazzy": [old_name], "": [new_name, old_name]}.get(distro, [new_name])
    return dict.fromkeys([*names, *filter(os.environ.get, PROFILE_VARIABLES)], str(profile))


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Undone afterwards, as a child process would inherit the open discovery range without the profile."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
