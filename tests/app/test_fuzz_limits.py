"""A limit of time, branch or folder is refused by name, or is stored as it reads back."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fleet_memory.app.limiting import Limits
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Content, Scope
from fleet_memory.core.validity import (
    KEYS,
    UNLIMITED,
    validity_of,
    with_validity,
    without_statement,
)
from support.fuzzing import fuzzed, made_of, mutated

pytestmark = [pytest.mark.slow, pytest.mark.fuzz]

OF_TIME = [*"0129-:T Z+dw", "next ", "at ", "friday", "99999", "٣", "²"]
SAMPLES = ["2071-01-31", "2071-01-31T17:00+02:00", "9998-12-31", "7d", "in 3 weeks", "fri 9:30"]
TIMES = mutated(st.sampled_from([*SAMPLES, "1971-01-01", "tomorrow", "any"]), OF_TIME)
NAMES = made_of(*"ab/.~#:'\"[{ -*", "web", "null", "1.10", "origin/", "C:\\", ".) ", most=4)
OWN = "title: Ports"


@fuzzed()
@given(
    TIMES.map(Limits)
    | NAMES.map(lambda x: Limits(branch=x))
    | NAMES.map(lambda x: Limits(folder=x))
)
@example(Limits(folder="\\"))
@example(Limits(folder="..\\other"))
def test_a_typed_limit_holds_where_it_was_meant_and_can_be_typed_again(limits):
    try:
        content = limits.applied_to(Content("n", "d", "b", properties=OWN), Scope.PROJECT, None)
    except InvalidInput:
        return
    validity = validity_of(content.properties)
    assert bool(validity.end) == bool(validity.until) and validity.spans(validity)
    assert validity.holds_on(validity.branch) and validity.covers([f"{validity.folder}/a.py"])
    assert not validity.folder.startswith(("/", "../"))
    assert limits.applied_to(content, Scope.PROJECT, None) == content
    assert with_validity(content.properties, UNLIMITED).strip() == OWN


@fuzzed()
@given(st.dictionaries(st.sampled_from(list(KEYS.values())), TIMES | NAMES))
def test_whatever_a_file_says_is_stated_in_one_line_that_comes_off_again(written):
    validity = validity_of("\n".join(map(": ".join, written.items())))
    assert bool(validity.statement) == any(validity) and "\n" not in validity.statement
    if ".) " not in validity.statement:  # which a statement ends with
        assert without_statement(validity.before("Use tabs.")) == "Use tabs."
