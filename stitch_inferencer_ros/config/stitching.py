"""Settings of the stitcher."""

from typing import Literal

from pydantic import Field

from stitch_inferencer_ros.config.section import ADJUSTABLE, Section


class AlignConfig(Section):
    aligner: Literal["flow", "lightglue"] = "flow"
    """Dense optical flow with a robust fit, or ALIKED and LightGlue with a confidence-weighted DLT."""
    working_side_px: int = Field(432, ge=128, le=2048)
    """The flow aligner works on frames reduced to this longer side, and measures motion at half of it."""
    max_keypoints: int = Field(2048, ge=16, le=3840)
    """The most ALIKED keypoints taken from a frame."""
    max_keyframes: int = Field(48, ge=0, le=1000)
    """How many old frames are kept to align to. With 0 the map drifts and cannot be found again."""
    lost_timeout_s: float = Field(0.15, ge=0, le=86400, json_schema_extra=ADJUSTABLE)
    """How long frames may stay `lost` before tissue starts a new epoch. With 0, one unplaced frame starts it."""
    max_old_maps: int = Field(4, ge=0, le=64)
    """How many earlier maps are kept and looked for. One that is recognised returns, with its targets."""
    flow_filter: Literal["never", "when_tracking", "always"] = "never"
    """When to drop keypoints whose optical flow is over two sigma from the frame's mean."""
    flow_source: Literal["dis", "neuflow"] = "dis"
    """The optical flow behind that filter: OpenCV's DIS, or NeuFlow v2, which you install."""
    neuflow_folder: str = ""
    """Your clone of NeuFlow v2, which holds its weights."""


class PanoramaConfig(Section):
    canvas_scale: float = Field(1.0, ge=0.1, le=2)
    """Canvas pixels per frame pixel. The canvas is three frames wide and high at any scale."""
    max_stored_side_px: int = Field(960, ge=128, le=8192)
    """Larger frames are remembered at this longer side, whatever the canvas's scale. Live tissue is never reduced."""
    scroll: bool = True
    """Move the canvas along when the frame nears its edge."""
    resample_on_roll: bool = False
    """Redraw the stored pixels whenever a roll re-anchors the canvas. It costs time and sharpness."""
    seam_px: int = Field(0, ge=0, le=1000, json_schema_extra=ADJUSTABLE)
    """The old canvas fades out over this distance inside the tissue. With 0, new pixels replace old ones."""
    margin_px: int = Field(16, ge=0, le=200, json_schema_extra=ADJUSTABLE)
    """Live tissue fades into the memory this close to a tool or the border. For 480 rows; grows with the frame."""
    store_interval_s: float = Field(0.1, ge=0, le=10, json_schema_extra=ADJUSTABLE)
    """Frames are stored this often, and sooner when the scope moves fast. With 0, every frame is."""
    keep_best_view: bool = True
    """The panorama keeps the best view of all the tissue, for good. Otherwise it is the canvas as it stands."""
    max_megapixels: float = Field(8.0, ge=0.1, le=200)
    """A panorama that would grow larger loses resolution. Each takes up to 8 MB of memory."""
    doubt_mask: bool = True
    """Keep out of the memory what the mask missed: recent tools, moving things, marks on the screen, highlights."""
    blur_gate: Literal["relative", "laplacian"] = "relative"
    """Judge blur by the tissue's sharpness against recent frames, or by the whole frame's Laplacian variance."""
    min_relative_sharpness: float = Field(0.5, ge=0, le=1, json_schema_extra=ADJUSTABLE)
    """The `relative` gate stores no frame with less than this share of the recent sharpness."""
    min_laplacian_variance: float = Field(30.0, ge=0, le=10000, json_schema_extra=ADJUSTABLE)
    """The `laplacian` gate stores no frame below this."""
    follow_tissue: bool = True
    """Move remembered tissue with the live tissue around it."""
    match_light: bool = True
    """Give remembered tissue the light and colour of the live tissue around it."""
    max_age_s: float = Field(60.0, ge=0, le=86400, json_schema_extra=ADJUSTABLE)
    """Tissue unseen for longer is not shown under tools or to models. With 0 it never expires."""
    max_side_px: int = Field(1280, ge=64, le=8192)
    """The published panorama is reduced to this longer side. Saved ones are not."""


class RoiConfig(Section):
    kind: Literal["frame", "internal", "external", "entire"] = Field("frame", json_schema_extra=ADJUSTABLE)
    """What a model sees: the filled frame with a margin, or one of the paper's three crops of the canvas."""
    max_margin: float = Field(0.125, ge=0, le=1, json_schema_extra=ADJUSTABLE)
    """The most memory that `frame` adds on each side, as a share of the frame's shorter side."""
    max_context: float = Field(1.0, ge=0, le=4, json_schema_extra=ADJUSTABLE)
    """The same for the wide view, which `frame` offers a segmenter whose labels are remembered. With 0 it has none."""
    max_side_px: int = Field(2560, ge=64, le=8192, json_schema_extra=ADJUSTABLE)
    """A crop of the canvas is reduced to this longer side, and `frame` grows no margin beyond it."""
