"""Unix compress (.Z). The libraries for it decode all at once, so no size limit could stop them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

_FIRST_BITS = 9
_CLEAR = 256


def decompress(file: BinaryIO) -> Iterator[bytes]:
    """The content, piece by piece. Raises ValueError for a damaged file."""
    flags = int.from_bytes(file.read(3)[2:])
    most_bits, clears = flags & 0x1F, bool(flags & 0x80)
    if not _FIRST_BITS <= most_bits <= 16:
        raise ValueError("the .Z header is not valid")
    alphabet = [bytes([byte]) for byte in range(256)] + [b""] * clears
    table, bits, previous = list(alphabet), _FIRST_BITS, b""
    # Codes come in groups of eight. Whenever their width changes, the rest of the group is padding.
    while group := file.read(bits):
        packed = int.from_bytes(group, "little")
        for _ in range(len(group) * 8 // bits):
            packed, code = divmod(packed, 1 << bits)
            if clears and code == _CLEAR:
                table, bits, previous = list(alphabet), _FIRST_BITS, b""
                break
            if code >= len(table) + bool(previous):
                raise ValueError("the .Z data hold a code that was never defined")
            # A code may be used in the very step that defines it.
            entry = table[code] if code < len(table) else previous + previous[:1]
            if previous and len(table) < 1 << most_bits:
                table.append(previous + entry[:1])
            previous = entry
            yield entry
            if len(table) == 1 << bits and bits < most_bits:
                bits += 1
                break
