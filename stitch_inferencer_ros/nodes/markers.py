"""3D targets for RViz."""

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from stitch_inferencer_ros.io.messages import Message
from stitch_inferencer_ros.msg import Target3D

_DOT_M = 0.001
_TEXT_M = 0.003
_COLOURS = {
    Target3D.VISIBLE: (0.0, 0.9, 0.4),
    Target3D.OCCLUDED: (1.0, 0.75, 0.0),
    Target3D.OUT_OF_VIEW: (0.3, 0.6, 1.0),
}


def markers_of(targets: Message) -> MarkerArray:
    """A dot, a ball of two sigma, and the id, for each target that is not lost."""
    markers = [Marker(header=targets.header, action=Marker.DELETEALL)]
    for target in targets.targets:
        if target.state != Target3D.LOST:
            label = _marker(targets, target, "id", _TEXT_M)
            label.type, label.text = Marker.TEXT_VIEW_FACING, str(target.id)
            label.pose.position.y -= _TEXT_M
            halo = _marker(targets, target, "two_sigma", 4 * target.sigma_m, opacity=0.25)
            markers += [_marker(targets, target, "target", _DOT_M), halo, label]
    return MarkerArray(markers=markers)


def _marker(targets: Message, target: Message, kind: str, size_m: float, opacity: float = 1.0) -> Marker:
    red, green, blue = _COLOURS[target.state]
    return Marker(
        header=targets.header,
        ns=kind,
        id=target.id % 2**31,
        type=Marker.SPHERE,
        pose=Pose(position=Point(x=target.position.x, y=target.position.y, z=target.position.z)),
        scale=Vector3(x=size_m, y=size_m, z=size_m),
        color=ColorRGBA(r=red, g=green, b=blue, a=opacity),
        lifetime=Duration(sec=1),  # so that it fades if this node dies
    )
