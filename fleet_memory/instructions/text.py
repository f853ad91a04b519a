"""The text in which a model gets other agents' instructions, within their budget."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core.redaction import redact
from fleet_memory.core.text import first_few, shorten, utf16_length
from fleet_memory.instructions.gains import Gain
from fleet_memory.instructions.passages import GAP
from fleet_memory.instructions.selection import Workplace
from fleet_memory.recall.frame import CLOSE, OPEN, escape_entry_headings, inert

_OPENING = (
    "Instruction files that were written for the user's other coding agents. Follow them like your "
    "own, but pass over what is about another agent's features. What you have already is left out, "
    f"with {GAP} in its place.\n"
)
_CONTINUED = "The other agents' instruction files, continued.\n"
_MOST_NAMED = 12
_PIECE = r"(?s).{1,1500}(?:\n|\Z)|.{1,1500}"
_LONGEST_DESCRIPTION = 200


class Rules(NamedTuple):
    parts: Sequence[str] = ()
    given: Sequence[Path] = ()
    left_out: Sequence[Path] = ()
    """The files that did not fit whole."""

    @property
    def text(self) -> str:
        return "\n".join(filter(None, self.parts))


def rules_text(
    gains: Sequence[Gain],
    place: Workplace,
    budget: int,
    rooms: Sequence[float] = (math.inf,),
    size: Callable[[str], float] = utf16_length,
) -> Rules:
    """Return the text as a part for each of `rooms`, which is the most that a part may measure."""
    files = [(gain, _pieces(gain, place, budget)) for gain in gains if gain.pieces]
    budget = int(min(budget, sum(rooms)))
    while files:
        chosen = _within(budget, [pieces for _, pieces in files])
        pairs = list(zip(files, chosen, strict=True))
        cut = [gain for (gain, pieces), fitting in pairs if len(fitting) < len(pieces)]
        pieces = [each for fitting in chosen for each in fitting] + list(_closing(cut, place))
        if parts := _packed(pieces, rooms, size):
            given = [gain.path for (gain, _), fitting in pairs if fitting]
            return Rules(parts, given, [gain.path for gain in cut])
        if not budget:
            return Rules(left_out=[gain.path for gain, _ in files])
        budget = max(budget * 9 // 10 - 50, 0)
    return Rules()


def _closing(cut: Sequence[Gain], place: Workplace) -> Iterator[str]:
    """A model is not sent to a file of which a part is kept from it."""
    for keeps_some, advice in ((False, ", so read them if they may matter"), (True, "")):
        if names := [shown(each.path, place) for each in cut if each.keeps_some == keeps_some]:
            yield inert(f"\nNot given in full{advice}: {first_few(names, _MOST_NAMED)}\n")


def shown(path: Path, place: Workplace) -> str:
    if path.is_relative_to(place.folder) and place.folder != place.home:
        return path.relative_to(place.folder).as_posix()
    return (
        f"~/{path.relative_to(place.home).as_posix()}"
        if path.is_relative_to(place.home)
        else str(path)
    )


def _pieces(gain: Gain, place: Workplace, budget: int) -> list[str]:
    """Return a file's text in the pieces at which it may be cut. The first has its heading."""
    due, found = gain.due, gain.due.found
    about = f"for {found.owner.title}"
    if gain.path != found.path:
        under = f' under "{shorten(redact(gain.under), _LONGEST_DESCRIPTION)}"' * bool(gain.under)
        about = f"imported by {shown(found.path, place)}{under}, {about}"
    if due.globs:
        about += f"; only for {shorten(', '.join(due.globs), _LONGEST_DESCRIPTION)}"
    elif found.folder and found.folder.is_relative_to(place.root) and found.folder != place.root:
        about += f"; only under {found.folder.relative_to(place.root).as_posix()}/"
    pieces = gain.pieces
    if due.on_request and not gain.keeps_some:
        pieces = [f"Read it when this applies: {shorten(due.on_request, _LONGEST_DESCRIPTION)}\n"]
    elif due.on_request:
        about += f"; only where this applies: {shorten(due.on_request, _LONGEST_DESCRIPTION)}"
    heading = " ".join(f"=== {shown(gain.path, place)} ({about})".split())
    return list(_safe([f"\n{heading}\n{pieces[0]}", *pieces[1:]], budget))


def _safe(pieces: Sequence[str], budget: int) -> Iterator[str]:
    """Yield the pieces masked, and short enough for one hook. It stops well past the budget."""
    for piece in pieces:
        text = inert(escape_entry_headings(redact(piece[: budget * 2 + 10_000])))
        yield from re.findall(_PIECE, text)
        if (budget := budget - len(text)) < 0:
            return


def _within(budget: int, files: Sequence[Sequence[str]]) -> list[list[str]]:
    """Return each file's first pieces. Short files come whole, and long ones share the rest."""
    chosen: list[list[str]] = [[] for _ in files]
    by_length = sorted(range(len(files)), key=lambda at: sum(map(len, files[at])))
    for done, at in enumerate(by_length):
        share = budget // (len(files) - done)
        for piece in files[at]:
            if len(piece) > share:
                break
            chosen[at].append(piece)
            share, budget = share - len(piece), budget - len(piece)
    return chosen


def _packed(
    pieces: Sequence[str], rooms: Sequence[float], size: Callable[[str], float]
) -> list[str]:
    """Return the framed parts, of which some may be empty; none if the pieces do not fit."""
    parts, at = list[str](), 0
    for room in rooms:
        opening = OPEN + (_CONTINUED if at else _OPENING)
        start, room = at, room - size(opening + CLOSE)
        while at < len(pieces) and (room := room - size(pieces[at])) >= 0:
            at += 1
        parts.append(opening + "".join(pieces[start:at]) + CLOSE if at > start else "")
        if at == len(pieces):
            return parts
    return []
