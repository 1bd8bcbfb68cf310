"""Follows H.264's frame numbers, which show when a picture that others need has been lost.

FFmpeg hides such a loss: it makes up the missing picture and reports nothing.
"""

from __future__ import annotations

from robot_annotate.codec.bitstream import H264_IDR, H264_SPS, nal_type, nal_units, unescaped

_PROFILES_WITH_CHROMA_FORMAT = (100, 110, 122, 244, 44, 83, 86, 118, 128, 138, 139, 134, 135)
_CHROMA_444 = 3
_SLICE_HEADER_BYTES = 24


class FrameNumbers:
    """Each picture's `frame_num` is one more than that of the last reference picture before it."""

    def __init__(self) -> None:
        self.latest = 0
        """The number of the latest picture. It is 0 at an IDR picture."""
        self._bits = 0
        self._colour_plane_bits = 0
        self._expected: int | None = None

    def follows(self, packet: memoryview) -> bool:
        """Take the next packet. False if it is damaged or a reference picture is missing."""
        try:
            for unit in nal_units("h264", packet):
                kind = nal_type("h264", unit)
                if kind == H264_SPS:
                    self._read_sps(_Bits(unit))
                elif 0 < kind <= H264_IDR and self._bits:
                    return self._read_slice(unit)
        except EOFError:
            self._expected = None
            return False
        return True

    def _read_slice(self, unit: memoryview) -> bool:
        bits = _Bits(unit[:_SLICE_HEADER_BYTES])
        for _ in ("first macroblock", "slice type", "PPS id"):
            bits.golomb()
        bits.take(self._colour_plane_bits)
        number, expected = bits.take(self._bits), self._expected
        self.latest = number
        is_reference = bool(unit[0] & 0x60)
        self._expected = (number + is_reference) % (1 << self._bits)
        return nal_type("h264", unit) == H264_IDR or expected in (None, number)

    def _read_sps(self, bits: _Bits) -> None:
        profile, _constraints_and_level, _id = bits.take(8), bits.take(16), bits.golomb()
        self._colour_plane_bits = 0
        if profile in _PROFILES_WITH_CHROMA_FORMAT:
            full_chroma = bits.golomb() == _CHROMA_444
            if full_chroma and bits.take(1):
                self._colour_plane_bits = 2
            _luma_depth, _chroma_depth, _bypass = bits.golomb(), bits.golomb(), bits.take(1)
            if bits.take(1):
                for index in range(12 if full_chroma else 8):
                    if bits.take(1):
                        _skip_scaling_list(bits, 16 if index < 6 else 64)
        self._bits = bits.golomb() + 4


def _skip_scaling_list(bits: _Bits, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if scale == 0:
            return


class _Bits:
    """Reads the body of a NAL unit. Raises EOFError past its end."""

    def __init__(self, unit: memoryview) -> None:
        body = unescaped(unit[1:])
        self._value, self._left = int.from_bytes(body, "big"), 8 * len(body)

    def take(self, count: int) -> int:
        if count > self._left:
            raise EOFError
        self._left -= count
        taken, self._value = divmod(self._value, 1 << self._left)
        return taken

    def golomb(self) -> int:
        """An unsigned Exp-Golomb number."""
        zeros = self._left - self._value.bit_length()
        return self.take(2 * zeros + 1) - 1
