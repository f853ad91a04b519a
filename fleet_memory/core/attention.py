from __future__ import annotations

from typing import NamedTuple


class Attention(NamedTuple):
    """Something the user should know or decide. `kind` is a stable word for programs."""

    kind: str
    message: str
