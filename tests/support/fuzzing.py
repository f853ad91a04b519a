"""Strategies that break a format at its seams. `make fuzz` runs many more examples."""

import os

from hypothesis import settings
from hypothesis import strategies as st

_EXAMPLES = int(os.environ.get("FLEET_MEMORY_TESTS_EXAMPLES", 150))
AWKWARD = [*"\0\t\r\x0b\x1b\x85\xa0\u2028\u202e\ufeffé界İ😀\\", "\r\n"]


def fuzzed(cost=1):
    """`cost` is how many times slower than usual an example is."""
    return settings(max_examples=max(_EXAMPLES // cost, 20))


def made_of(*pieces, most=25):
    return st.lists(st.sampled_from([*pieces, *pieces, *AWKWARD]), max_size=most).map("".join)


@st.composite
def mutated(draw, texts, pieces):
    text = draw(texts)
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(made_of(*pieces, most=2)) + text[at + draw(st.integers(0, 4)) :]
    return text


def json_values(*words):
    texts = st.sampled_from([*words, "", "\ud83d", "*", "../x", *AWKWARD])
    numbers = st.sampled_from([0, -1, 1, 2**31, 2**63, 1.5, float("inf"), float("nan")])
    return st.recursive(
        st.none() | st.booleans() | numbers | texts | texts,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
        max_leaves=6,
    )


@st.composite
def damaged(draw, value, junk):
    """A JSON value with a few of its parts replaced or dropped."""
    if draw(st.integers(0, 11)) == 11:
        return draw(junk)
    if isinstance(value, dict):
        kept = (key for key in value if draw(st.integers(0, 19)) < 19)
        return {key: draw(damaged(value[key], junk)) for key in kept}
    return [draw(damaged(each, junk)) for each in value] if isinstance(value, list) else value
