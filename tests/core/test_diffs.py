import difflib
import random

import pytest

from fleet_memory.core import diffs
from fleet_memory.core.diffs import LineMatcher, text_diff


def pairs():
    chance = random.Random(1)
    for _ in range(300):
        old = chance.choices("abcdefghijk", k=chance.randrange(30))
        new = [chance.choice("abxy") if chance.random() < 0.1 else line for line in old]
        at = chance.randrange(30)
        new[at : at + chance.randrange(3)] = chance.choices("az", k=chance.randrange(3))
        yield old, new


def test_a_diff_is_in_the_unified_format():
    for old, new in pairs():
        expected = difflib.unified_diff(old, new, "was", "is", lineterm="")
        assert text_diff("\n".join(old), "\n".join(new), ("was", "is")).splitlines() == [*expected]


@pytest.mark.parametrize("steps", [0, 40, 120])
def test_a_matcher_that_has_run_out_of_steps_is_still_right(monkeypatch, steps):
    monkeypatch.setattr(diffs, "_MOST_STEPS", steps)
    for old, new in pairs():
        changes = LineMatcher(old, new).get_opcodes()
        parts = (old[a:b] if kind == "equal" else new[c:d] for kind, a, b, c, d in changes)
        assert [line for part in parts for line in part] == new


def test_a_long_text_with_many_changes_gets_a_coarser_diff_and_one_change_an_exact_one():
    old = [f"- {number}" for number in range(20_000)]
    new = [line if number % 2 else f"{line}!" for number, line in enumerate(old)]
    assert len(LineMatcher(old, new).get_opcodes()) < 1_000
    old = [str(number % 150) for number in range(40_000)]
    changes = LineMatcher(old, [*old[:9_000], "new", *old[9_000:]]).get_opcodes()
    assert [kind for kind, *_ in changes] == ["equal", "insert", "equal"]
