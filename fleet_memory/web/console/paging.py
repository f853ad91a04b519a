from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")
PAGE = 25


class Paged(NamedTuple, Generic[T]):
    items: Sequence[T]
    number: int
    has_more: bool
    total: int | None = None
    """None where counting would take long."""
    size: int = PAGE

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size


def page_within(number: int, total: int, size: int = PAGE) -> int:
    """A page past the end, as after the last item of one was settled, is the last one."""
    return max(min(number, -(-total // size)), 1)


def paged(items: Sequence[T], number: int, size: int = PAGE) -> Paged[T]:
    number = page_within(number, len(items), size)
    end = number * size
    return Paged(items[end - size : end], number, end < len(items), len(items), size)
