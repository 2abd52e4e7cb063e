"""Target markers, regions, status text and the legend of an overlay."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Image, Size, size_of
from stitch_inferencer_ros.core.targets import Region, Target, TargetState
from stitch_inferencer_ros.core.views import Placement, Status

Colour: TypeAlias = tuple[int, ...]

FONT = cv2.FONT_HERSHEY_SIMPLEX
BLACK, WHITE = (0, 0, 0), (255, 255, 255)
GREEN, AMBER, VIOLET, RED = (60, 255, 60), (255, 200, 0), (200, 150, 255), (255, 70, 70)
STATUS_COLOURS = {Status.STARTED: AMBER, Status.BLURRED: AMBER, Status.LOST: RED}
# Each state has its own shape too, for colour-blind viewers.
MARKS = {
    TargetState.VISIBLE: (GREEN, cv2.MARKER_CROSS),
    TargetState.OCCLUDED: (AMBER, cv2.MARKER_DIAMOND),
    TargetState.OUT_OF_VIEW: (VIOLET, cv2.MARKER_TRIANGLE_UP),
}
_FAR_PX = 30_000  # OpenCV draws in fixed point


class Pen(NamedTuple):
    """Text and line sizes, scaled to the frame."""

    font_scale: float
    thickness: int
    line_px: int  # the height of a line of text

    @classmethod
    def for_frame(cls, size: Size) -> "Pen":
        scale = max(0.7, min(size) / 480)
        return cls(0.45 * scale, round(scale), round(18 * scale))

    @property
    def radius_px(self) -> int:
        return self.line_px // 3

    def write(self, picture: Image, text: str, left: int, bottom: int, colour: Colour = WHITE) -> None:
        """On a black background, to be legible on any tissue."""
        text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()  # the font has no accents
        inset = self.line_px // 4
        (width, _), _ = cv2.getTextSize(text, FONT, self.font_scale, self.thickness)
        cv2.rectangle(picture, (left, bottom - self.line_px), (left + width + 2 * inset, bottom), BLACK, cv2.FILLED)
        origin = (left + inset, bottom - inset)
        cv2.putText(picture, text, origin, FONT, self.font_scale, colour, self.thickness, cv2.LINE_AA)


def draw_targets(picture: Image, targets: Sequence[Target], pen: Pen) -> None:
    """A target outside the picture is drawn at the nearest edge. A lost one is not drawn."""
    placed = [target for target in targets if target.state is not TargetState.LOST]
    spots = [_spot(target, size_of(picture), pen.radius_px) for target in placed]
    for target, (x, y) in zip(placed, spots, strict=True):
        text = str(target.id) if target.state is TargetState.VISIBLE else f"{target.id} {target.unseen_s:.1f}s"
        left = min(x + pen.radius_px, picture.shape[1] - len(text) * pen.line_px // 2 - pen.radius_px)
        pen.write(picture, text, left, max(y - pen.radius_px, pen.line_px), MARKS[target.state][0])
    for target, spot in zip(placed, spots, strict=True):  # last, so that no label hides a marker
        colour, marker = MARKS[target.state]
        cv2.drawMarker(picture, spot, BLACK, marker, 2 * pen.radius_px, 3 * pen.thickness + 1)
        cv2.drawMarker(picture, spot, colour, marker, 2 * pen.radius_px, pen.thickness + 1)
        if target.width > 0 and target.state is not TargetState.OUT_OF_VIEW:
            half = np.array([target.width, target.height]) / 2
            first, last = np.rint([spot - half, spot + half]).astype(int).tolist()
            cv2.rectangle(picture, first, last, colour, pen.thickness)


def _spot(target: Target, size: Size, margin_px: int) -> list[int]:
    centre, last = np.rint([target.x, target.y]), np.array(size) - 1
    inside = (centre >= 0).all() and (centre <= last).all()
    return (centre if inside else np.clip(centre, margin_px, last - margin_px)).astype(int).tolist()


def draw_regions(picture: Image, regions: Sequence[Region], pen: Pen) -> None:
    """Outlines in their states' colours. The label is at the highest corner, or at the edge that is nearest to it."""
    for region in regions:
        if region.polygon is None:
            continue
        colour, outline = MARKS[region.state][0], np.clip(region.polygon, -_FAR_PX, _FAR_PX)
        for shade, thickness in ((BLACK, 3 * pen.thickness + 1), (colour, pen.thickness + 1)):
            cv2.polylines(picture, [np.rint(16 * outline).astype(np.int32)], True, shade, thickness, cv2.LINE_AA, 4)
        text = f"R{region.id}"
        if region.state is not TargetState.VISIBLE:
            text += f" {region.unseen_s:.1f}s"
        elif percent := round(100 * region.hidden_share):
            text += f" {percent}% hidden"
        x, y = outline[outline[:, 1].argmin()].astype(int).tolist()
        left = max(0, min(x, picture.shape[1] - len(text) * pen.line_px // 2 - pen.radius_px))
        pen.write(picture, text, left, min(max(y - pen.radius_px, pen.line_px), len(picture) - 1), colour)


def draw_status(picture: Image, placement: Placement, targets: Sequence[Target | Region], pen: Pen) -> None:
    """The stitcher's status, and under it how many targets and regions are in each state, in that state's colour."""
    lines = [(f"{placement.status}, epoch {placement.epoch}", STATUS_COLOURS.get(placement.status, WHITE))]
    for state in TargetState:
        if count := sum(target.state is state for target in targets):
            lines.append((f"{count} {state.replace('_', ' ')}", MARKS[state][0] if state in MARKS else RED))
    for row, (text, colour) in enumerate(lines, 1):
        pen.write(picture, text, 0, row * pen.line_px, colour)


def draw_legend(picture: Image, entries: Sequence[tuple[str, Colour]], pen: Pen) -> None:
    """From the bottom left corner up."""
    for row, (name, colour) in enumerate(reversed(entries)):
        bottom = len(picture) - 1 - row * pen.line_px
        cv2.rectangle(picture, (0, bottom - pen.line_px), (pen.line_px, bottom), colour, cv2.FILLED)
        pen.write(picture, name, pen.line_px, bottom)
