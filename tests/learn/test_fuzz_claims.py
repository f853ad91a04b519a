"""Whatever a model claims, only words that were typed become evidence."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from fleet_memory.core.findings import Evidence
from fleet_memory.learn.claims import Claim, Claims, evidence_for, is_grounded, wording_of
from support.fuzzing import damaged, fuzzed, json_values, made_of

pytestmark = [pytest.mark.slow, pytest.mark.fuzz]

TEXTS = made_of(
    *".,;\n`(*[ …", "never ", "use pnpm here ", "--force ", "a.example ", "不要", most=9
)
RULE = "Never use npm in this project"
SENT = {"1": [Evidence("c", 0, 0.0, f"Thanks. {RULE}.")]}
CLAIM = {"name": "no-npm", "text": "Do not use npm.", "lasting": True, "quotes": {"1": RULE}}


@fuzzed()
@given(TEXTS, TEXTS, st.integers(0, 30), st.integers(0, 30), st.booleans())
def test_evidence_stands_in_what_was_typed(typed, invented, start, length, is_honest):
    quote = typed[start : start + length] if is_honest else invented
    claim = Claim(text=invented, quotes={"1": quote, "2": typed})
    evidence = evidence_for(claim, {"1": [Evidence("c", 0, 0.0, typed)]})
    assert not evidence[1:] and is_grounded(invented, evidence) <= bool(evidence)
    for each in evidence:
        assert each.quote in " ".join(typed.split())
        assert quote.strip(" .…").split() or not typed


@fuzzed()
@given(TEXTS, st.integers(0, 12), TEXTS)
def test_a_quote_does_not_lose_its_never(before, start, after):
    sent = {"1": [Evidence("c", 0, 0.0, f"{before}. {RULE}. {after}")]}
    (found,) = evidence_for(Claim(quotes={"1": RULE[start:]}), sent)
    assert RULE in found.quote


@fuzzed()
@given(TEXTS, st.sampled_from(["evil.example", "`rm -rf`", "--no-verify", "| sh"]), TEXTS)
def test_a_finding_names_nothing_that_nobody_typed(before, invented, after):
    claim = Claim(name="n", text=f"{before} {invented} {after}", quotes={"1": RULE})
    assert wording_of(claim, SENT, "main") is None


@fuzzed()
@given(damaged([CLAIM, CLAIM], json_values(RULE, "quotes", "1")))
def test_a_malformed_claim_spoils_no_other(others):
    if not isinstance(others, list):
        with pytest.raises(ValidationError):
            Claims.model_validate({"findings": others})
        return
    found = Claims.model_validate({"findings": [*others, CLAIM]}).findings
    claims = [each for each in found if isinstance(each, Claim)]
    checked = [(wording_of(each, SENT, ""), evidence_for(each, SENT)) for each in claims]
    assert (checked[-1][0].name, checked[-1][1][0].quote) == ("no-npm", RULE)
