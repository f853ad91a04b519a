"""Where each linked memory stands in the picture of a memory's links."""

from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.app.links import Neighbour

_EACH_SIDE = 7
_ROW = 48


class Node(NamedTuple):
    neighbour: Neighbour
    y: int


class Picture(NamedTuple):
    nodes: list[Node]
    height: int
    left_out: int


def picture(around: Sequence[Neighbour]) -> Picture:
    """Lay out a memory's links: incoming ones on the left, outgoing on the right."""
    sides = [[n for n in around if n.outgoing is way][:_EACH_SIDE] for way in (False, True)]
    height = max(map(len, sides)) * _ROW + _ROW // 2
    nodes = [
        Node(neighbour, height // 2 + round((row - (len(side) - 1) / 2) * _ROW))
        for side in sides
        for row, neighbour in enumerate(side)
    ]
    return Picture(nodes, height, len(around) - len(nodes))
