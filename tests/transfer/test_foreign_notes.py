"""Notes and graphs as other tools write them."""

import json

import pytest

from fleet_memory.core.note_text import first_line
from support.terminal import Terminal
from support.world import statuses, write


@pytest.mark.parametrize(
    "opening",
    [
        "```bash\nmake test\n```",
        "~~~\nmake test\n~~~",
        "2026-03-01",
        "**Date:** 2026-03-01 10:15",
        "*Last updated: March 1, 2026*",
        "Sunday, 1 March 2026",
        "2026年3月1日",
        "1. 3. 2026",
        "<!-- draft,\nnot final -->",
        "[![build](https://example.org/b.svg)](https://example.org)",
        "![[photo.png]]",
        "#infra #ops",
        "> [!note]",
    ],
)
def test_a_description_is_a_line_that_says_something(opening):
    assert (
        first_line(f"# Commands\n\n{opening}\n\nRun it before a push.") == "Run it before a push."
    )


@pytest.mark.parametrize(
    "line", ["The freeze ends on 2026-03-01", "Use port 2026", "- `a`: b", "#12 is fixed"]
)
def test_a_sentence_with_a_date_or_a_number_is_one(line):
    assert first_line(f"{line}\nSecond.") == line.removeprefix("- ")


def test_code_describes_a_note_that_has_nothing_else():
    assert first_line("# Commands\n\n```bash\nmake test\n```") == "make test"


def test_a_sentence_before_a_link_is_no_relation(world):
    write(world.home / "vault/Mira.md", "A colleague.")
    lines = ["- Called [[Mira]]", "- talked about it with [[Mira]]", "- reports_to [[Mira]]"]
    write(world.home / "vault/Log.md", "\n".join([*lines, "## Relations", "- Works with [[Mira]]"]))
    world.ok("import", "markdown", world.home / "vault")
    assert [k["relation"] for k in world.ok("show", "Log")["links"]] == ["reports_to", "Works with"]


def entity(**more):
    return {"name": "Mira", "entityType": "person", "observations": ["Owns billing"]} | more


@pytest.mark.parametrize(
    "mira",
    [
        entity(),
        entity(_type="entity"),
        entity(observations=[{"content": "Owns billing", "at": 1}]),
        {"name": "Mira", "type": "person", "observations": [{"text": "Owns billing"}]},
    ],
)
def test_graph_records_in_the_shapes_of_other_servers(world, mira):
    records = [{"from": "Mira", "to": "Billing", "relationType": "owns"}, mira]
    records.append(entity(name="Billing", observations=["Runs monthly"], tags=["money"]))
    file = write(world.home / "memory.jsonl", "\n".join(map(json.dumps, records)))
    assert statuses(world.ok("import", "knowledge-graph", file)) == {
        "Mira": "new",
        "Billing": "new",
    }
    shown = world.ok("show", "Mira")
    assert (shown["body"], shown["type"], len(shown["links"])) == ("- Owns billing", "person", 1)
    assert world.names("--tag", "money") == ["Billing"]


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_a_file_of_which_nothing_is_taken_fails_once(world, flags):
    file = write(world.home / "memory.jsonl", '{"title": "x"}\n' * 50)
    said = world.refused("import", "knowledge-graph", file, *flags)
    assert said.count("neither an entity") == 1


def test_a_conflict_is_listed_though_only_some_notes_were_picked(world):
    world.save("c", "Ours.")
    for name in "abc":
        write(world.home / f"vault/{name}.md", f"Theirs: {name}.")
    terminal = Terminal(world, "import", "markdown", world.home / "vault", "--scope", "project")
    terminal.expect("Import?").type("1\n").expect("Import 1 note?").type("y\n")
    assert terminal.finish() == 0 and world.names() == ["a", "c"]
    assert statuses(world.ok("import", "--last")) == {"a": "new", "c": "conflict"}
