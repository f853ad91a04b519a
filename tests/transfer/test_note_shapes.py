"""Claude Code's notes, in the shapes that they really have."""

import os

import pytest

from support.credentials import fake_token
from support.isolation import needs
from support.world import messages, note, statuses, tree, write


def imported(world, files):
    folder = world.claude_notes(files)
    before = tree(folder)
    world.ok("import", "claude")
    assert set(statuses(world.ok("import", "claude")).values()) <= {"unchanged"}
    assert tree(folder) == before
    return {memory["name"]: memory for memory in world.ok("list")}


@pytest.mark.parametrize(
    ("front", "expected"),
    [
        ("description: Fixed in PR #12 last week", {"description": "Fixed in PR #12 last week"}),
        ("name: Deploy: staging first", {"name": "Deploy: staging first"}),
        ('description: "Say \\"done\\" last"', {"description": 'Say "done" last'}),
        ("description: 'It''s so'", {"description": "It's so"}),
        ("description: [WIP] cache", {"description": "[WIP] cache"}),
        ('description: "Fast" means cached', {"description": '"Fast" means cached'}),
        ("description: >-\n  folded\n  text", {"description": "folded text"}),
        ("description: runs\n  on", {"description": "runs on"}),
        ("description: 2026-01-02", {"description": "2026-01-02"}),
        ("name: no", {"name": "no"}),
        ('name: ""', {"name": "feedback_tabs", "description": "First line."}),
        ("name: Use Tabs", {"name": "Use Tabs"}),
        ("metadata: \n  node_type: memory\n  type: user", {"type": "user", "scope": "project"}),
        ("metadata: {type: feedback}", {"type": "feedback"}),
        ("type: reference", {"type": "reference"}),
        ("name: n", {"type": "project"}),
        ("name: n\nextra: a: b", {"name": "n"}),
    ],
)
def test_front_matter(world, front, expected):
    (memory,) = imported(
        world, {"feedback_tabs.md": f"---\n{front}\n---\nFirst line.\nMore."}
    ).values()
    assert memory | expected == memory
    assert memory["body"] == "First line.\nMore."
    assert memory["origin"] == str(world.claude_notes() / "feedback_tabs.md")


def test_blank_cjk_and_colliding_names_never_merge(world):
    names = ['""', '""', "构建步骤", "测试规则", "same", "Same"]
    files = {f"f{at}.md": note(name, body=f"text {at}") for at, name in enumerate(names)}
    assert sorted(imported(world, files)) == ["f0", "f1", "f5", "same", "构建步骤", "测试规则"]


def test_a_note_without_front_matter_is_titled_by_its_heading(world):
    memory = imported(world, {"a.md": "# Build tips\n\nUse ccache.\n"})["Build tips"]
    assert (memory["description"], memory["body"]) == ("Use ccache.", "# Build tips\n\nUse ccache.")


@pytest.mark.parametrize(
    "body", ["Above\n\n---\nkey: below\n---", "See [[other]].", "Слово " * 6000 + "."]
)
def test_bodies_arrive_whole(world, body):
    assert imported(world, {"a.md": note("a", body=body)})["a"]["body"] == body


def test_prose_between_two_rules_is_not_front_matter(world):
    assert "Some prose" in imported(world, {"a.md": "---\nSome prose\n---\nMore"})["a"]["body"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_bom_and_crlf(world, encoding):
    data = note("café", body="one\ntwo").replace("\n", "\r\n").encode(encoding)
    assert imported(world, {"A.MD": data})["café"]["body"] == "one\ntwo"


def test_subfolders_and_notes_that_the_index_never_names(world):
    files = {"MEMORY.md": "# Index\n", "decisions/db.md": note("db"), "loose.md": note("loose")}
    assert sorted(imported(world, files)) == ["db", "loose"]


def test_facts_in_the_index_are_memories_and_pointers_are_not(world):
    index = "## Build\n- Run make first\n- [Tabs](tabs.md)\n\n## Links\n* [Gone](gone.md) — x\n"
    memories = imported(world, {"MEMORY.md": index, "tabs.md": note("tabs")})
    assert sorted(memories) == ["Build", "tabs"]
    assert memories["Build"]["body"] == "- Run make first"


def test_an_index_that_is_all_content(world):
    index = "Opening words.\n\n## A\none\n```sh\n# not a heading\n```\n## A\ntwo\n"
    bodies = [memory["body"] for memory in imported(world, {"MEMORY.md": index}).values()]
    assert sorted(bodies) == ["Opening words.", "one\n```sh\n# not a heading\n```", "two"]


def test_two_pointers_and_a_fact_on_one_line(world):
    line = "- [A](a.md), [B](b.md): ask before release"
    memories = imported(world, {"MEMORY.md": line, "a.md": note("a"), "b.md": note("b")})
    assert sorted(memories) == ["MEMORY notes", "a", "b"]
    assert memories["MEMORY notes"]["body"] == line


def test_a_link_out_of_the_folder_is_not_followed(world):
    write(world.claude / "projects/GUIDE.md", "The guide.")
    assert imported(world, {"MEMORY.md": "- [Guide](../../GUIDE.md)\n"}) == {}


def test_what_cannot_be_imported_is_listed_with_its_cause(world):
    token = fake_token()
    folder = world.claude_notes(
        {
            "good.md": note("good"),
            "secret.md": token,
            "MEMORY.md": f"## Safe\nfine\n\n## Keys\n- [Good](good.md)\nkey {token}\n",
            "latin.md": "ok\ncafé".encode("latin-1"),
            "empty.md": "",
            "huge.md": "word " * 300_000,
        }
    )
    (folder / "out.md").symlink_to(write(world.root / "private.md", "Private."))
    needs(os, "mkfifo")(folder / "pipe.md")
    result = world.ok("import", "claude")
    invalid = dict.fromkeys(["latin", "empty", "huge", "out", "pipe"], "invalid")
    secret = {"secret": "secret", "Keys": "new"}
    assert statuses(result) == invalid | secret | {"good": "new", "Safe": "new"}
    for cause in (
        "only a credential (github-token: ghp_****)",
        "Line 2 is not UTF-8",
        "It is empty",
        "over the limit",
        "leads out",
        "not a regular file",
    ):
        assert cause in messages(result)
    assert token not in str(result)
    assert token.encode() not in world.stored_bytes()


def test_prose_that_starts_like_a_key_is_body(world):
    text = "---\nRule: never on Friday\nAsk first\n---\nOther"
    assert imported(world, {"a.md": text})["a"]["body"] == text


def test_a_heading_that_is_a_sentence_is_a_fact(world):
    index = "# Memory index of the shop project\n## Never run npm here, always pnpm\n## Empty\n"
    assert list(imported(world, {"MEMORY.md": index})) == ["Never run npm here, always pnpm"]
