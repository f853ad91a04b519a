"""A config is refused untouched, or edited so that both ways of undoing give it back."""

import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given

from fleet_memory.configedit.draft import ConfigDraft
from fleet_memory.configedit.edits import Append, ConfigFile, Entry, NoteFile, SetKey
from fleet_memory.configedit.marks import BEGIN, END
from fleet_memory.configedit.values import same
from fleet_memory.configedit.writer import ConfigWriter
from fleet_memory.core.errors import ConfigUnusable
from fleet_memory.platform.home import Home
from fleet_memory.store.store import Store
from support.config_texts import json_texts, toml_texts
from support.fuzzing import fuzzed, made_of, mutated

pytestmark = [pytest.mark.slow, pytest.mark.fuzz]

BLOCK = re.compile(rf"(?ms)^{BEGIN}[ \t]*\r?$.*?^{END}[ \t]*\r?$")
JSON = [
    *'{}[],:" \n',
    '"env":',
    '"hooks":{}',
    '"a":null,',
    "NaN",
    "1e999",
    "9" * 5_000,
    '"\\ud83d"',
    "//",
]
JSONC = [*JSON, "// a, }\n", "/* ] */", "/*", "*/", ",}", ",]"]
TOML = [
    *"[]{}=.,#'\" \n",
    '"""',
    "[[features]]\n",
    "features=1\n",
    "1979-05-27",
    "[[hooks.Stop]]\n",
]
EDITS = (
    SetKey(("env", "CLAUDE_CODE_DISABLE_AUTO_MEMORY"), "1"),
    SetKey(("features", "memories"), False),
    Entry(("mcp_servers", "fleetmem"), {"command": "/bin/sh", "args": ["-c", "a 'b' \"c\""]}),
    Append(("hooks", "Stop"), {"command": "fleet-memory /launcher.sh"}),
)


def check(name, text, edit_for, read_as=None):
    with tempfile.TemporaryDirectory() as folder:
        path, data = Path(folder, name), text.encode()
        path.write_bytes(data)
        writer = ConfigWriter(Store(Home(Path("unused")), in_memory=True), "owner")
        try:
            writer.apply(edit_for(path))
        except ConfigUnusable:
            assert path.read_bytes() == data
            return
        edited = path.read_bytes()
        writer.apply(edit_for(path))
        assert path.read_bytes() == edited
        writer.undo()
        # A block that came with the file is ours too, and goes.
        users_text, blocks = BLOCK.subn("", ConfigDraft(data, ".md").text)
        if blocks:
            assert ConfigDraft(path.read_bytes(), ".md").text.split() == users_text.split()
            path.write_bytes(data)
        else:
            assert path.read_bytes() == data
        writer.apply(edit_for(path))
        path.write_bytes(edited + b"\n")  # so that it is undone key by key
        writer.undo()
        if blocks:
            assert ConfigDraft(path.read_bytes(), ".md").text.split() == users_text.split()
        elif path.suffix == ".md":
            assert path.read_bytes().split() == data.split()
        else:
            assert same(
                *(
                    ConfigDraft(each, read_as or path.suffix).parsed()
                    for each in (data, path.read_bytes())
                )
            )


@fuzzed(cost=4)
@given(mutated(json_texts, JSON) | made_of(*JSON, most=6))
def test_json(text):
    check("a.json", text, lambda path: ConfigFile(path, EDITS))


@fuzzed(cost=4)
@given(mutated(json_texts, JSONC) | made_of(*JSONC, most=8))
@example("\x0b")
def test_json_with_comments(text):
    check("a.json", text, lambda path: ConfigFile(path, EDITS, has_comments=True), ".jsonc")


@fuzzed(cost=8)
@given(mutated(toml_texts(), TOML) | made_of(*TOML, most=6))
def test_toml(text):
    check("a.toml", text, lambda path: ConfigFile(path, EDITS))


@fuzzed(cost=2)
@given(made_of(BEGIN, END, *"\n\n a", "```", most=10))
@example("\r")
@example(f"Mine\n{BEGIN}\nOurs\n{END}\nMine too")
def test_an_instruction_file(text):
    check("a.md", text, lambda path: NoteFile(path, "Use the memory."))
