"""A frame as the flow aligner compares it."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from stitch_inferencer_ros.core.arrays import Array, Mask, Matrix, Points, Size, size_of
from stitch_inferencer_ros.core.geometry import resizing, transform
from stitch_inferencer_ros.core.imaging import detail_share, eroded, mask_at, reduced, reduced_mask, where_nonzero
from stitch_inferencer_ros.kernels.perspective import seen_through
from stitch_inferencer_ros.kernels.texture import texture


@dataclass(frozen=True, eq=False)
class TexturedFrame:
    """Each derived form is made once, and only if something asks for it."""

    grey: Array  # h x w, uint8, at the working size
    tissue: Mask
    frame_size: Size
    flow_side_px: int  # the longer side at which its motion is measured

    @classmethod
    def of(cls, grey: Array, tissue: Mask, frame_size: Size, working_side_px: int) -> "TexturedFrame":
        """`grey` and `tissue` show the whole frame, at any size."""
        grey = reduced(grey, working_side_px)
        return cls(grey, mask_at(tissue, size_of(grey)), frame_size, working_side_px // 2)

    def filled_in(self, tool_free: Array, live_tissue: Mask) -> "TexturedFrame":
        """With remembered tissue where it showed none. Flow to that corrects the memory as tissue comes into view."""
        grey = reduced(tool_free, max(self.grey.shape))
        remembered = eroded(where_nonzero(grey), 1) & ~mask_at(live_tissue, size_of(grey))
        return replace(self, grey=grey, tissue=mask_at(self.tissue, size_of(grey)) | remembered)

    @cached_property
    def smooth(self) -> Array:
        """Sampling this at half its size aliases nothing."""
        return cv2.GaussianBlur(self.grey, (3, 3), 0)

    @cached_property
    def inside(self) -> Mask:
        """Where `smooth` holds tissue alone."""
        return eroded(self.tissue, 1)

    @cached_property
    def coarse(self) -> "TexturedFrame":
        """For large or blurred moves, and for tissue whose finest detail is noise or the pattern of a fibre scope."""
        side_px = max(self.grey.shape) // 2
        grey = reduced(self.smooth, side_px)
        return TexturedFrame(grey, reduced_mask(self.tissue, side_px), self.frame_size, self.flow_side_px // 2)

    @cached_property
    def detail(self) -> float:
        """How much structure the tissue shows, as a share of its brightness, at a scale that leaves out noise."""
        return detail_share(self.coarse.coarse.grey, self.coarse.coarse.tissue)

    @cached_property
    def frame_to_working(self) -> Matrix:
        return resizing(self.frame_size, size_of(self.grey))

    @cached_property
    def sift_features(self) -> tuple[Points, Array | None]:
        """SIFT positions in frame pixels and their descriptors. Slow, so only a search asks for them."""
        tissue = reduced_mask(self.inside, self.flow_side_px)
        small, clear = texture(reduced(self.smooth, self.flow_side_px), tissue, 9), eroded(tissue, 2)
        keypoints, descriptors = cv2.SIFT.create(400, contrastThreshold=0.02).detectAndCompute(small, clear)
        points = np.reshape([keypoint.pt for keypoint in keypoints], (-1, 2))
        return transform(resizing(size_of(small), self.frame_size), points), descriptors

    def at(self, size: Size) -> tuple[Array, Mask]:
        """Its grey, and where that is tissue, at no less than half its size."""
        return self.seen_from(resizing(size, self.frame_size), size)

    def seen_from(self, image_to_frame: Matrix, size: Size) -> tuple[Array, Mask]:
        """The same, in the pixels of another image."""
        return seen_through(self.smooth, self.inside, self.frame_to_working @ image_to_frame, size)
