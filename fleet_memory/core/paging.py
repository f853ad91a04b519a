from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")
PAGE = 25
DEFAULT_LIMIT = 10
"""How many memories a search gives, unless it is asked for another number."""


class Paged(NamedTuple, Generic[T]):
    items: Sequence[T]
    number: int
    has_more: bool
    total: int | None = None
    """The number of items on all pages; None where counting would take too long."""
    size: int = PAGE

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size


def page_within(number: int, total: int, size: int = PAGE) -> int:
    """Clamp a page number to the pages that exist, as the last one may have been emptied."""
    return max(min(number, -(-total // size)), 1)


def paged(items: Sequence[T], number: int, size: int = PAGE) -> Paged[T]:
    number = page_within(number, len(items), size)
    end = number * size
    return Paged(items[end - size : end], number, end < len(items), len(items), size)


def batched(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
