"""No text makes the credential scan's work grow faster than the text."""

import random
import re
import signal

import pytest

from fleet_memory.core import redaction, secret_context, secret_statements, secrets
from fleet_memory.core.secret_rules import RULES
from support.credentials import pem_header
from support.isolation import needs

PARTS = [
    *"aA1 \n\t.-_/:=@$*\"'`\\|,(<>%+#",
    *("password", " is ", "PIN ", "key ", "4111 ", "for ", "aB3x", "Zq7!x", "://", "a: ", "密码"),
    *(pem_header("PRIVATE KEY"), "Private-Lines: 1", "<private ", "[not a secret]"),
]
# The rules apart, only these see a whole text. Any other pattern gets a window of fixed size.
WHOLE_TEXT = [
    *(secret_context._CANDIDATE, secret_context._ANY_PUNCTUATION, secrets._WORD),
    *(secret_statements._LABEL, secret_statements._CARD),
    *(redaction._PRIVATE_KEY, redaction._PRIVATE_TAG),
]


def hostile(seed, size, leads=PARTS):
    """A lead, then a few parts repeated, and an end on which a greedy pattern fails."""
    chance = random.Random(seed)
    lead = chance.choice(leads)
    unit = "".join(chance.choices([*PARTS, *[lead] * 10], k=chance.randint(1, 3)))
    return lead + unit * (size // len(unit)) + chance.choice(PARTS)


@pytest.fixture
def no_hang():
    """The limit only keeps a failure from hanging: a quadratic pattern needs many times as long."""

    def fail(*_):
        pytest.fail("a pattern backtracks without bound")

    needs(signal, "setitimer")
    earlier = signal.signal(signal.SIGVTALRM, fail)
    signal.setitimer(signal.ITIMER_VIRTUAL, 10)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, earlier)


def seeds(quick, all_):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.slow) for n in range(quick, all_))]


@pytest.mark.parametrize("seed", seeds(6, 60))
def test_each_pattern_gets_through_a_long_hostile_text(no_hang, seed):
    text = hostile(seed, 200_000)
    for pattern in WHOLE_TEXT:
        assert sum(len(found[0]) for found in re.finditer(pattern, text)) <= len(text)


@pytest.mark.parametrize("seed", seeds(1, 10))
def test_each_rule_gets_through_a_long_hostile_text(no_hang, seed):
    for number, rule in enumerate(RULES):
        text = hostile(f"{seed} {number}", 200_000, rule.triggers)
        # From a few starts, as their number grows with the text by itself.
        starts = [at for at in range(200) if text.startswith(rule.triggers, at + rule.reach)]
        found = list(secrets._real_matches(rule, text, starts))
        assert all(0 <= each.start < each.end <= len(text) for each in found)


@pytest.mark.parametrize("seed", seeds(1, 40))
def test_twice_the_text_hands_the_patterns_twice_as_much(no_hang, monkeypatch, seed):
    def counting(function, position):
        def counted(*args):
            seen.append(len(args[position]))
            return function(*args)

        return counted

    def work(size):
        seen.clear()
        redaction.redact(hostile(seed, size, ["password is ", "key: Zq7!xaB3xZq7 ", "PIN "]))
        return sum(seen)

    seen = []
    for name in ("search", "match", "fullmatch", "findall", "finditer", "split", "sub"):
        monkeypatch.setattr(re, name, counting(getattr(re, name), 1 + (name == "sub")))
    assert 0 < work(32_000) <= 2.5 * work(16_000)
