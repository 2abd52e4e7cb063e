"""Settings that say how to read a camera or a recording."""

from pydantic import Field

from stitch_inferencer_ros.config.section import Section


class InputConfig(Section):
    frame_rate_hz: float = Field(30.0, gt=0, le=1000)
    """Sets the stream's time where frames have no stamps, or their stamps stand still."""
