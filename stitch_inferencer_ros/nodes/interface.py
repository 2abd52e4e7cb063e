"""Every topic and service, named relative to its node's namespace. The reference is generated from these."""

from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from stitch_inferencer_ros.msg import Homography, Join, MaskedFrame, Targets, Targets3D, View
from stitch_inferencer_ros.nodes.items import Masked, Picture, Stitched
from stitch_inferencer_ros.srv import AddTarget, ExportTargets, RemoveTarget, SaveMap, SavePanorama


class Topic(NamedTuple):
    name: str
    type: Any
    description: str
    item: Any = None  # the class that stands for the message inside a process, if any

    def under(self, eye: str) -> "Topic":
        return self._replace(name=f"{eye}/{self.name}") if eye else self


class Service(NamedTuple):
    name: str
    type: Any
    description: str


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
VIEW = Topic("view", View, "All that a model needs for one frame.", Stitched)
ROI = Topic("roi/image", Image, "What a model sees: the frame without tools, and memory around it.", Picture)
TOOL_FREE = Topic("tool_free/image", Image, "The frame, with remembered tissue where tools are.", Picture)
PANORAMA = Topic("panorama/image", Image, "The stitched region, reduced and throttled.", Picture)
LABELS = Topic("segmentation/labels", Image, "mono8 class indices at frame size; 255 is unlabelled.", Picture)
TARGETS = Topic("targets", Targets, "Every target, in frame pixels.")
OVERLAY = Topic("overlay/image", Image, "For people: remembered regions, labels and targets on the frame.", Picture)
TARGETS_3D = Topic("targets_3d", Targets3D, "Every target, in metres in the left camera's optical frame.")
MARKERS = Topic("markers", MarkerArray, "The 3D targets and their uncertainty, for RViz.")
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, "Rates, latency, drops, back ends, and any problem's reason.")

REPLAYED_IMAGE = Topic("camera/image", Image, "The recording's frames, with their own stamps.")
REPLAYED_MASK = Topic("camera/tool_mask", Image, "Their tool masks, with `node.replay.masks`.")

RESET = Service("reset", Trigger, "Forget every map. The next frame starts a new epoch.")
SAVE_PANORAMA = Service("save_panorama", SavePanorama, "Write the panorama into `node.panorama_folder`.")
SAVE_MAP = Service("save_map", SaveMap, "Write the maps and the targets into `node.panorama_folder`, for `map:=`.")
EXPORT_TARGETS = Service("export_targets", ExportTargets, "The targets as arrays; `save_map` calls it.")
ADD_TARGET = Service("add_target", AddTarget, "Track a point or a box.")
REMOVE_TARGET = Service("remove_target", RemoveTarget, "Stop tracking one target.")
CLEAR_TARGETS = Service("clear_targets", Trigger, "Stop tracking every target.")
