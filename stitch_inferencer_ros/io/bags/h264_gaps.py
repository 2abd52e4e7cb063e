"""Notices that a reference picture of an H.264 stream was lost.

FFmpeg conceals that without a flag, and the later pictures then show tissue in the wrong place. The field names are
those of the H.264 specification, section 7.3.
"""

import re
from contextlib import suppress

_SLICE, _IDR_SLICE, _SPS = 1, 5, 7
_PROFILES_WITH_CHROMA_FORMAT = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)
_UNIT_START = re.compile(rb"\0\0\x01(?=(.)(.{1,512}))", re.DOTALL)


class _Bits:
    """Raises ValueError past its end."""

    def __init__(self, data: bytes) -> None:
        data = data.replace(b"\0\0\3", b"\0\0")
        self._bits = f"{int.from_bytes(data):0{8 * len(data)}b}"

    def fixed(self, count: int) -> int:
        taken, self._bits = self._bits[:count], self._bits[count:]
        return int(taken, 2)

    def golomb(self) -> int:
        return self.fixed(2 * self._bits.index("1") + 1) - 1


class GapDetector:
    """`frame_num` rises by one after each reference picture."""

    def __init__(self) -> None:
        self._frame_num_bits = 0
        self._last_reference: int | None = None

    def follows_a_gap(self, picture: bytes) -> bool:
        """Give it every coded picture, in Annex B form and in the order of decoding."""
        with suppress(ValueError):  # the decoder will find that it is damaged
            for unit in _UNIT_START.finditer(picture):
                header = unit[1][0]
                if header & 0x1F == _SPS:
                    self._frame_num_bits = _frame_num_bits(_Bits(unit[2]))
                elif header & 0x1F in (_SLICE, _IDR_SLICE) and self._frame_num_bits:
                    return self._check_slice(header, _Bits(unit[2][:32]))
        return False

    def _check_slice(self, header: int, bits: _Bits) -> bool:
        for _ in ("first_mb_in_slice", "slice_type", "pic_parameter_set_id"):
            bits.golomb()
        frame_num, last = bits.fixed(self._frame_num_bits), self._last_reference
        is_reference = header & 0x60
        self._last_reference = frame_num if is_reference else frame_num - 1
        return header & 0x1F != _IDR_SLICE and last is not None and (frame_num - last) % 2**self._frame_num_bits > 1


def _frame_num_bits(sps: _Bits) -> int:
    """0, which turns the check off, for the rare streams with separate colour planes or scaling lists."""
    profile_idc = sps.fixed(24) >> 16
    sps.golomb()  # seq_parameter_set_id
    if profile_idc in _PROFILES_WITH_CHROMA_FORMAT:
        if sps.golomb() == 3 and sps.fixed(1):  # chroma_format_idc, separate_colour_plane_flag
            return 0
        for _ in ("bit_depth_luma_minus8", "bit_depth_chroma_minus8"):
            sps.golomb()
        if sps.fixed(2) & 1:  # seq_scaling_matrix_present_flag
            return 0
    return min(sps.golomb() + 4, 16)
