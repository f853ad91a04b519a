from collections.abc import Iterator, Mapping, Sequence
from difflib import Match, SequenceMatcher

from fleet_memory.core.fields import FIELDS, OWN_FIELDS
from fleet_memory.core.memory import Content, Link

_MOST_STEPS = 2_000_000


class LineMatcher(SequenceMatcher[str]):
    """A line matcher with a work limit, as difflib can take a minute on a long, changed text.

    Past the limit it matches only the common prefix and suffix of the remaining parts, which gives
    a coarser but still correct diff.
    """

    b2j: dict[str, list[int]]

    def __init__(self, before: Sequence[str], after: Sequence[str]) -> None:
        super().__init__(None, before, after)
        self._before, self._after, self._steps = before, after, 0

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        one, other = self._before[alo:ahi], self._after[blo:bhi]
        steps = sum(1 + len(self.b2j.get(line, ())) for line in one)
        if self._steps + steps <= _MOST_STEPS:
            self._steps += steps
            return super().find_longest_match(alo, ahi, blo, bhi)
        if size := common_start(one, other):
            return Match(alo, blo, size)
        size = common_start(one[::-1], other[::-1])
        return Match(alo + len(one) - size, blo + len(other) - size, size)


def common_start(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def text_diff(before: str, after: str, labels: tuple[str, str] | None = None) -> str:
    lines = list(_hunks(before.splitlines(), after.splitlines()))
    head = [f"--- {labels[0]}", f"+++ {labels[1]}"] if labels and lines else []
    return "".join(f"{line}\n" for line in head + lines)


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    """Yield hunks like `difflib.unified_diff`, which cannot be given our `LineMatcher`."""
    for group in LineMatcher(old, new).get_grouped_opcodes():
        yield f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@"
        for kind, start, end, first, last in group:
            yield from (f"{' ' if kind == 'equal' else '-'}{line}" for line in old[start:end])
            if kind != "equal":
                yield from (f"+{line}" for line in new[first:last])


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{min(start + 1, end)},{end - start}"


def content_diff(
    before: Content | None,
    after: Content | None,
    link_names: Mapping[str, str],
    labels: tuple[str, str] | None = None,
) -> str:
    old, new = content_as_text(before, link_names), content_as_text(after, link_names)
    return text_diff(old, new, labels)


def content_as_text(content: Content | None, link_names: Mapping[str, str]) -> str:
    if content is None or not content.name:
        return ""
    links = tuple(Link(kind, link_names.get(id_, id_)) for kind, id_ in content.links)
    content = content._replace(links=links)
    lines: list[str] = []
    for name in ("name", "description", "type", *OWN_FIELDS):
        label = name.removesuffix("s") if FIELDS[name].is_list else name
        texts = FIELDS[name].texts(getattr(content, name))
        lines += (f"{label}: {text}" if text else label for text in texts)
    return "\n".join([*lines, *content.properties.splitlines(), "", content.body])
