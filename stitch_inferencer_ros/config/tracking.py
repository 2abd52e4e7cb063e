"""Settings of target tracking."""

from pydantic import Field

from stitch_inferencer_ros.config.section import Section


class TrackingConfig(Section):
    tracker: str = "tissue"
    """`tissue`, `csrt`, `cotracker3`, `litetracker`, `mft`, or `module:factory` for a `Tracker` of your own."""
    folder: str = ""
    """Your clone of CoTracker3, LiteTracker or MFT."""
    weights: str = ""
    """That tracker's checkpoint. MFT's clone holds its own."""
    fixed_box_size: bool = False
    """Report each box at the size it was given, whatever the zoom. Stereo always does."""
    max_targets: int = Field(256, ge=1, le=4096)
    """Further targets are refused."""
    max_regions: int = Field(16, ge=1, le=256)
    """Further regions are refused. Each costs as much as up to 24 targets."""
