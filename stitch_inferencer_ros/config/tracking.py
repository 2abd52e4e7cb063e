"""Settings of target tracking."""

from pydantic import Field

from stitch_inferencer_ros.config.section import Section


class TrackingConfig(Section):
    tracker: str = "tissue"
    """`tissue`, `csrt`, `cotracker3`, `litetracker`, `mft`, or `module:factory` for a `Tracker` of your own."""
    max_targets: int = Field(256, ge=1, le=4096)
    """Further targets are refused."""
