import contextlib

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from fleet_memory.core import frontmatter
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.limits import check_content
from fleet_memory.core.memory import USER_SCOPE, Author, Content, Memory
from fleet_memory.store import memory_files
from support.fuzzing import fuzzed, made_of, mutated

pytestmark = [pytest.mark.slow, pytest.mark.fuzz]

SYNTAX = [*"\n \"'[]{}|>#&*!:-,?%@`a", "---\n", "...\n", "\n  ", ": ", "- ", "&a ", "*a", "!!set "]
ESCAPES = ['"\\ud83d"', '"\\x00"', '"\\U99999999"', "? [a]: b", "{[a]: b}", "<<: *a", "null"]
KEYS = ["name", "description", "type", "metadata", "links", "agents", "pinned", "id", "origin"]
values = made_of(*SYNTAX, *ESCAPES, most=6)
blocks = st.lists(st.tuples(st.sampled_from(KEYS), values).map(": ".join), max_size=5).map(
    "\n".join
)
notes = mutated(st.builds("---\n{}\n---\n{}".format, blocks, values), SYNTAX)


@fuzzed()
@given(notes)
def test_any_note_is_read_and_its_body_is_its_end(text):
    front, body = frontmatter.split(text)
    assert text.endswith(body)
    for key in KEYS:
        assert isinstance(front.text(key), str) and isinstance(front.items(key), list)
        assert isinstance(front.nested(key).text("type"), str)


@fuzzed()
@given(notes, values)
def test_setting_one_key_changes_no_other(text, value):
    front, body = frontmatter.split(text)
    value = " ".join(value.split())
    again, same_body = frontmatter.split(front.updated({"name": value}).document(body))
    assert (again.text("name"), same_body) == (value, body + "\n")
    assert all(again.text(key) == front.text(key) for key in KEYS if key != "name")


@fuzzed()
@given(notes)
def test_a_memory_file_is_refused_by_name_or_can_be_stored(text):
    with contextlib.suppress(FleetMemoryError):
        content = check_content(memory_files.parse(text.encode(), "stem").content)
        assert all(isinstance(each, str) and each.encode() for each in content.agents)
        assert content.name.encode() and content.description.encode()


@fuzzed()
@given(values, values, notes, st.none() | notes)
@example("", "", "made CRLF\r\r\ntwice\r\r\n", None)
@example("", "", "a", "---\nname: a\nagents:name: \n---\n")
def test_what_can_be_saved_reads_back_the_same(name, description, body, earlier):
    try:
        content = check_content(Content(f"{name}n", f"{description}d", body))
        earlier = earlier and earlier.encode()
        properties = memory_files.parse(earlier, "stem").content.properties if earlier else ""
    except FleetMemoryError:
        return
    memory = Memory("0" * 16, *content[:7], USER_SCOPE, None, 1, 0, 0, Author(), "")
    data = memory_files.render(memory, earlier, properties)
    assert check_content(memory_files.parse(data, "stem").content).says_the_same(content)
    if not earlier:
        front = frontmatter.split(data.decode())[0].block()
        assert yaml.load(front, yaml.BaseLoader)["name"] == content.name
