"""How Claude Code names a project's folder. It is lossy, so a name is never decoded to a path."""

from __future__ import annotations

import string
import struct
from pathlib import Path

_LONGEST = 200
_KEPT = frozenset(map(ord, string.ascii_letters + string.digits))
_DIGITS = string.digits + string.ascii_lowercase


def slug(folder: Path) -> str:
    encoded = str(folder).encode("utf-16-le", "surrogatepass")
    units = [unit for (unit,) in struct.iter_unpack("<H", encoded)]
    plain = "".join(chr(unit) if unit in _KEPT else "-" for unit in units)
    if len(plain) <= _LONGEST:
        return plain
    hashed = 0
    for unit in units:
        hashed = (hashed * 31 + unit) & 0xFFFFFFFF
    return f"{plain[:_LONGEST]}-{_base36(min(hashed, 2**32 - hashed))}"


def _base36(number: int) -> str:
    rest, digit = divmod(number, 36)
    return (_base36(rest) if rest else "") + _DIGITS[digit]
