from __future__ import annotations

from typing import NamedTuple


class Attention(NamedTuple):
    """A notice of something the user should know or decide. `kind` is a stable code."""

    kind: str
    message: str
