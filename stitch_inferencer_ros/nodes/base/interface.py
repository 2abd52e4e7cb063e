"""Every topic and service, named relative to its node's namespace. The reference is generated from these."""

from functools import partial
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point, PoseArray, PoseStamped
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Empty
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

import stitch_inferencer_ros.msg as msg
from stitch_inferencer_ros.msg import (
    Homography,
    Join,
    MaskedFrame,
    Regions,
    Regions3D,
    Targets,
    Targets3D,
    TargetSigmas,
    View,
)
from stitch_inferencer_ros.nodes.base.items import LeftFrame, Mapped, Masked, Picture, Points, Sensed, Viewed
from stitch_inferencer_ros.srv import (
    AddRegion,
    AddTarget,
    ExportTargets,
    RemoveRegion,
    RemoveTarget,
    SaveMap,
    SavePanorama,
)


class Topic(NamedTuple):
    name: str
    type: Any
    description: str
    item: Any = None  # the class that stands for the message inside a process, if any
    eyes: tuple[str, ...] = ("", "left", "right")  # the values of `node.eye` with which a node publishes it
    internal: bool = False  # it only passes between our own nodes, and may change
    latched: bool | None = None  # to subscribe as transient-local, or as volatile; None follows the publishers

    def under(self, eye: str) -> "Topic":
        return self._replace(name=f"{eye}/{self.name}", eyes=("",)) if eye else self


def of_pair(name: str, eye_namespace: str) -> str:
    """The full name of a topic or service that belongs to both eyes, for a node of one."""
    return name if name.startswith("/") else f"{eye_namespace.rpartition('/')[0]}/{name}"


class Service(NamedTuple):
    name: str
    type: Any
    description: str


_LEFT, _NOT_RIGHT = ("left",), ("", "left")

IMAGE = Topic("image", Image, "The camera, or its `CompressedImage`s, of either reliability.")
TOOL_MASK = Topic("tool_mask", Image, "With `node.outside_masks`: non-zero is tool. Joined to the camera by stamp.")
CAMERA_INFO = Topic("camera_info", CameraInfo, "The eye's calibration, unless `stereo.calibration` names a file.")
ROI_LABELS = Topic("roi/labels", Image, "An external model's answer to `roi/image`: its header, labels of any size.")
OVERLAY_CLICK = Topic("overlay/image_mouse_left", Point, "A click in rqt_image_view adds a target.")
TOOL_FREE_CLICK = Topic("tool_free/image_mouse_left", Point, "So does a click on the tool-free frame.")

MASKED_FRAME = Topic("masked_frame", MaskedFrame, "The decoded frame and its mask.", Masked)
MASK = Topic("mask", Image, "mono8: 0 tissue, 85 border or user mask, 170 port, 255 tool.", Picture)
HOMOGRAPHY = Topic("homography", Homography, "Where each frame lies on the map.")
JOINS = Topic("joins", Join, "Two maps have become one: how to carry coordinates over.")
VIEW = Topic("view", View, "All that a model needs for one frame.", Viewed)
ROI = Topic("roi/image", Image, "What a model sees: the frame without tools, and memory around it.", Picture)
TOOL_FREE = Topic("tool_free/image", Image, "The frame, with remembered tissue where tools are.", Picture)
PANORAMA = Topic("panorama/image", Image, "The stitched region, reduced and throttled.", Picture)
PANORAMA_LABELS = Topic("panorama/labels", Image, "Its remembered classes in mono8, under its header.", Picture)
LABELS = Topic("segmentation/labels", Image, "mono8 class indices at frame size; 255 is unlabelled.", Picture)
TARGETS = Topic("targets", Targets, "Every target, in frame pixels.", eyes=_NOT_RIGHT)
TARGET_SIGMAS = Topic("targets/sigma", TargetSigmas, "Each target's standard error, in pixels.", eyes=_NOT_RIGHT)
REGIONS = Topic("regions", Regions, "Every region's polygon in frame pixels, and its hidden share.", eyes=_NOT_RIGHT)
INSTRUMENTS = Topic("instruments", msg.Instruments, "Every instrument's tip, in frame pixels.", eyes=_NOT_RIGHT)
OVERLAY = Topic("overlay/image", Image, "For people: memory, labels, targets and regions on the frame.", Picture)
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, "Rates, latency, drops, back ends, and any problem's reason.")

_internal = partial(Topic, internal=True)
LEFT_FRAME = _internal("unpaired_frame", msg.LeftFrame, "In the left eye: the frame, for pairing.", LeftFrame, _LEFT)
SENSED_FRAME = _internal("sensed_frame", msg.SensedFrame, "In the left eye: the masked frame with its depth.", Sensed)
PAIRED_IMAGE = _internal("paired_image", Image, "The decoded right frame of each pair that the left eye has stitched.")
ROI_WANTED = _internal("roi/wanted", Empty, "Nothing is sent. A subscriber has the ROI drawn into `mapped_frame`.")
MAPPED_FRAME = _internal("mapped_frame", msg.MappedFrame, "The view, the tissue's motion and the surface.", Mapped)

ROBOT_TF = Topic("/tf, /tf_static", TFMessage, "With `poses:=tf`.")
ROBOT_POSES = Topic("poses.source", PoseStamped, "The topic that this setting names, if any; or another stamped pose.")

TARGETS_3D = Topic("targets_3d", Targets3D, "Every target, in metres in the left camera's optical frame.")
TARGETS_FIXED = Topic("targets_fixed", Targets3D, "The same in the fixed frame; `LOST` while the pose is unknown.")
REGIONS_3D = Topic("regions_3d", Regions3D, "Every region's corners, in metres in the left camera's optical frame.")
REGIONS_FIXED = Topic("regions_fixed", Regions3D, "The same in the fixed frame; `LOST` while the pose is unknown.")
INSTRUMENTS_3D = Topic("instruments_3d", msg.Instruments3D, "Tips, axes and clearances, in the left optical frame.")
INSTRUMENTS_FIXED = Topic("instruments_fixed", msg.Instruments3D, "The same in the fixed frame.")
MEASURES = Topic("measures", msg.Measures, "Each target's normal in the fixed frame, and each region's size.")
TARGET_POSES = Topic("targets/poses", PoseArray, "The placed targets in the fixed frame, with z along the normal.")
CAMERA_POSE = Topic("camera_pose", PoseStamped, "The left optical frame in the fixed frame, while that is known.")
TF = Topic("/tf", TFMessage, "Without a robot: the fixed frame, as a child of the camera's.")
DEPTH_IMAGE = Topic("depth/image", Image, "32FC1 metres along z, remembered under tools; NaN where unknown.", Picture)
DEPTH_RECT = Topic("depth/image_rect", Image, "The same without the lens's distortion, for standard tools.", Picture)
DEPTH_INFO = Topic("depth/camera_info", CameraInfo, "The pinhole camera of `depth/image_rect`, with its header.")
SURFACE_POINTS = Topic("surface/points", PointCloud2, "The remembered surface in the fixed frame, throttled.", Points)
MARKERS = Topic("markers", MarkerArray, "The 3D targets, their uncertainty and the regions, for RViz.")
RIGHT_TARGETS = Topic("right/targets", Targets, "Every target in the right frame's pixels, under its left id.")
TIP_TOPICS, MEASURE_TOPICS = (INSTRUMENTS_3D, INSTRUMENTS_FIXED), (MEASURES, TARGET_POSES)

REPLAYED_IMAGE = Topic("camera/image", Image, "The recording's frames, with their own stamps.")
REPLAYED_MASK = Topic("camera/tool_mask", Image, "Their tool masks, with `node.replay.masks`.")

RESET = Service("reset", Trigger, "Forget every map. The next frame starts a new epoch.")
SAVE_PANORAMA = Service("save_panorama", SavePanorama, "Write the panorama into `node.panorama_folder`.")
SAVE_MAP = Service("save_map", SaveMap, "Write the maps and the targets into `node.panorama_folder`, for `map:=`.")
EXPORT_TARGETS = Service("export_targets", ExportTargets, "Internal: the targets and regions, for `save_map`.")
ADD_TARGET = Service("add_target", AddTarget, "Track a point or a box.")
REMOVE_TARGET = Service("remove_target", RemoveTarget, "Stop tracking one target.")
CLEAR_TARGETS = Service("clear_targets", Trigger, "Stop tracking every target.")
ADD_REGION = Service("add_region", AddRegion, "Follow a polygon of tissue.")
REMOVE_REGION = Service("remove_region", RemoveRegion, "Stop following one region.")
EDITING = (ADD_TARGET, REMOVE_TARGET, CLEAR_TARGETS, ADD_REGION, REMOVE_REGION)
