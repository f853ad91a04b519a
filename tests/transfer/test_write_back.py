import re
import shutil

import pytest
import yaml

from support.credentials import fake_token
from support.world import kinds, messages, note, statuses, tree, write

INDEX = (
    "# Mine\r\n\r\n## Build\r\n- Run make first\r\n"
    "- [Tabs](feedback_tabs.md) — hint\r\n- [Old](old.md) — x"
)
TABS = (
    "---\nname: Use Tabs\ndescription: Fixed in PR #12\nmetadata: \n  node_type: memory\n"
    "  type: user\n  modified: 2026-01-02T03:04:05.000Z\n---\nTabs.\n"
)


@pytest.fixture
def folder(world):
    notes = world.claude_notes(
        {"MEMORY.md": INDEX, "feedback_tabs.md": TABS, "old.md": note("old")}
    )
    world.ok("on", "--yes")
    return notes


def off(world, *flags):
    """Each item's status, as the preview gave it."""
    result = world.ok("off", "--yes", *flags)
    return statuses(next(agent for agent in result["preview"] if agent["agent"] == "claude"))


def test_if_nothing_changed_here_the_folder_is_untouched(world, folder):
    stamps = {path: path.stat().st_mtime_ns for path in (folder, *folder.iterdir())}
    world.ok("unpin", "Build")
    assert set(off(world).values()) == {"unchanged"}
    assert {path: path.stat().st_mtime_ns for path in (folder, *folder.iterdir())} == stamps


def test_add_update_and_remove(world, folder):
    world.save(
        "Deploy: a [plan]", "Stage.", "--type", "feedback", description='See [x](y.md) #1 "now"'
    )
    world.rewrite("Use Tabs", "Tabs, width 4.")
    world.ok("forget", "old")
    assert (
        "1 added, 1 updated, 1 removed, 0 left in conflict" in world.run("off", "--dry-run").output
    )
    off(world)
    assert (folder / "feedback_tabs.md").read_text() == TABS.replace(
        "Tabs.\n", "\nTabs, width 4.\n"
    )
    assert not (folder / "old.md").exists()
    assert yaml.safe_load((folder / "deploy-a-plan.md").read_text().split("---")[1]) == {
        "name": "Deploy: a [plan]",
        "description": 'See [x](y.md) #1 "now"',
        "metadata": {"type": "feedback"},
    }
    kept, _, added = (folder / "MEMORY.md").read_bytes().decode().rpartition("- [Deploy")
    assert kept == INDEX.removesuffix("- [Old](old.md) — x")
    assert "(deploy-a-plan.md)" in added
    assert added.endswith("\r\n")


def test_our_own_output_is_never_imported_and_cycles_change_nothing(world, folder):
    world.save("MEMORY", "A name that the index has.", description="See [x](y.md)")
    world.save("two", "\n\nspaced  \n")
    off(world)
    written, memories = tree(folder), world.ok("list")
    for _ in range(2):
        world.ok("on", "--yes")
        off(world)
    assert (tree(folder), world.ok("list")) == (written, memories)


def test_what_claude_changed_meanwhile_is_a_conflict_and_stays(world, folder):
    world.rewrite("Use Tabs", "ours")
    world.ok("forget", "old")
    world.save("twin", "ours")
    theirs = {
        "feedback_tabs.md": TABS + "theirs",
        "old.md": note("old", body="new"),
        "t.md": note("twin"),
    }
    world.claude_notes(theirs)
    before = tree(folder)
    result = off(world)
    assert [result[name] for name in ("Use Tabs", "old", "twin")] == ["conflict"] * 3
    assert tree(folder) == before
    assert kinds(world.ok("status")).count("conflict") == 3


def test_a_file_that_we_have_never_seen_keeps_its_name(world, folder):
    world.save("fresh")
    write(folder / "fresh.md", note("something else"))
    off(world)
    assert (folder / "fresh.md").read_text() == note("something else")
    assert len(list(folder.glob("fresh-*.md"))) == 1


def test_add_only_touches_no_existing_note(world, folder):
    world.save("fresh")
    world.rewrite("Use Tabs", "ours")
    world.ok("forget", "old")
    off(world, "--add-only")
    assert ((folder / "feedback_tabs.md").read_text(), (folder / "old.md").exists()) == (TABS, True)
    assert (folder / "fresh.md").exists()
    later = statuses(world.ok("export", "claude", "--yes"))
    assert (later["Use Tabs"], later["old"]) == ("update", "forgotten")


def test_with_add_only_an_edited_fact_becomes_a_note_and_the_users_lines_stay(world, folder):
    world.rewrite("Build", "Run ninja first")
    off(world, "--add-only")
    assert (folder / "MEMORY.md").read_bytes().decode().startswith(INDEX)
    assert "Run ninja first" in (folder / "build.md").read_text()
    world.ok("on", "--yes")
    assert world.names() == ["Build", "Use Tabs", "old"]
    assert world.ok("show", "Build")["body"] == "Run ninja first"


def test_a_forgotten_fact_is_listed_and_does_not_return(world, folder):
    world.ok("forget", "Build")
    assert "delete them by hand" in messages(world.ok("off", "--yes"))
    world.ok("on", "--yes")
    assert "Build" not in world.names()


def test_our_pointer_follows_its_memory(world, folder):
    world.save("fresh", description="first hint")
    off(world)
    world.save("fresh", "b", "--revision", 1, description="second hint")
    world.ok("export", "claude", "--yes")
    index = (folder / "MEMORY.md").read_text()
    assert (index.count("fresh.md"), "second hint" in index) == (1, True)


@pytest.mark.parametrize(
    ("users_lines", "filler"), [(0, ""), (150, ""), (10, "界" * 150), (260, "")]
)
@pytest.mark.quick_first(1)
def test_the_index_fits_its_load_limit_and_the_overflow_is_reachable(world, users_lines, filler):
    mine = "".join(f"- my fact {number}\n" for number in range(users_lines))
    folder = world.claude_notes({"MEMORY.md": mine})
    for number in range(250):
        write(world.root / f"notes/n{number}.md", f"Fact {number} {filler}")
    world.ok("import", "markdown", world.root / "notes")
    world.ok("import", "claude")
    world.ok("pin", "n3")
    world.ok("export", "claude", "--yes")
    index = (folder / "MEMORY.md").read_text()
    loaded = "".join(index.splitlines(keepends=True)[:200])[:25_000]
    assert mine in index
    assert "(fleet-memory-index.md)" in loaded
    if users_lines < 200:
        assert (loaded, "(n3.md)" in loaded) == (index, True)
    pointers = re.findall(
        r"\((n\d+)\.md\)", loaded + (folder / "fleet-memory-index.md").read_text()
    )
    assert sorted(pointers) == sorted(f"n{number}" for number in range(250))
    assert set(statuses(world.ok("import", "claude")).values()) == {"unchanged"}


def test_user_memories_are_written_only_on_request_and_taken_back(world, folder):
    rules = world.claude / "rules/fleet-memory-user.md"
    world.save("style", "Be brief {{ 7 * 7 }}.", "--scope", "user")
    assert "--user-memories" in messages(world.ok("off", "--yes"))
    assert not rules.exists()
    world.ok("export", "claude", "--user-memories", "--yes")
    assert "Be brief {{ 7 * 7 }}." in rules.read_text()
    world.ok("on", "--yes")
    assert not rules.parent.exists()
    write(rules, "My own file.")
    assert off(world, "--user-memories")["style"] == "conflict"
    assert rules.read_text() == "My own file."


def test_what_stops_reaching_claude_is_listed(world, folder):
    gone = world.repo("gone")
    world.save("orphan", cwd=gone)
    shutil.rmtree(gone)
    world.save("passing", "b", "--scope", "thread", "--thread", "t")
    told = messages(world.ok("off", "--yes"))
    assert "no working copy of project gone" in told
    assert "1 thread memory" in told


@pytest.mark.parametrize(
    ("is_readable", "ending"),
    [
        (True, "their successors stand for them."),
        (False, "shows which. Then run `fleet-memory export claude`."),
    ],
)
def test_a_superseded_memory_has_a_next_step_only_if_it_is_unreadable(
    world, folder, is_readable, ending
):
    world.save("npm", "Install with npm.")
    world.save("pnpm", "Install with pnpm.", "--supersedes", "npm")
    if not is_readable:
        world.ok("config", "set", "agents.claude.deny", "read:project")
    items = world.ok("export", "claude", "--dry-run")["items"]
    assert next(item["detail"] for item in items if item["name"] == "npm").endswith(ending)


def test_a_note_that_claude_deleted_is_written_again_only_on_request(world, folder):
    (folder / "old.md").unlink()
    assert off(world)["old"] == "needs_confirmation"
    world.ok("export", "claude", "--all", "--yes")
    assert (folder / "old.md").exists()
    assert statuses(world.ok("export", "claude", "--all", "--yes"))["old"] == "unchanged"


def test_each_clone_gets_what_is_new_but_not_the_others_old_notes(world):
    clones = [world.repo(name, "git@forge.example:a/b.git") for name in ("one", "two")]
    for clone in clones:
        world.claude_notes({f"{clone.name}.md": note(clone.name)}, clone)
    world.ok("on", "--yes")
    world.save("fresh", cwd=clones[0])
    off(world)
    for clone in clones:
        names = set(tree(world.claude_notes(repo=clone)))
        assert names == {"MEMORY.md", "fresh.md", f"{clone.name}.md"}


def test_the_snapshot_has_the_notes_as_they_were_and_no_credential(world, folder):
    write(folder / "keys.md", fake_token())
    world.ok("forget", "old")
    off(world)
    snapshots = world.store / "snapshots"
    assert len(world.git(snapshots, "log", "--all", "--format=%H %P").split()) == 1
    assert note("old").encode() in world.stored_bytes()
    assert b"keys.md" in world.git(snapshots, "log", "--all")
    assert fake_token().encode() not in world.stored_bytes()


def test_an_index_that_is_not_utf8_is_never_changed(world, folder):
    index, data = folder / "MEMORY.md", "- Use tabs.\n".encode("utf-16")
    index.write_bytes(data)
    world.save("fresh")
    assert "MEMORY.md is not UTF-8" in messages(world.ok("off", "--yes"))
    assert index.read_bytes() == data
    write(index, "")
    world.ok("export", "claude", "--yes")
    assert "(fresh.md)" in index.read_text()


def test_an_index_that_gained_a_credential_keeps_it_and_gets_the_pointer(world, folder):
    token = fake_token()
    index = write(folder / "MEMORY.md", f"key {token}\n")
    world.save("fresh")
    world.ok("off", "--yes")
    assert index.read_text().startswith(f"key {token}\n- [fresh](fresh.md)")
    assert (folder / "fresh.md").exists()
    assert token.encode() not in world.stored_bytes()


@pytest.mark.parametrize("index", ["```sh\nmake\n", "---\nname: x\n---\n" + "- fact\n" * 210])
@pytest.mark.quick_first(1)
def test_our_pointers_never_turn_into_facts(world, index):
    world.claude_notes({"MEMORY.md": index})
    world.ok("on", "--yes")
    world.save("fresh")
    before = world.ok("list")
    off(world)
    world.ok("on", "--yes")
    assert world.ok("list") == before


def test_the_users_lines_that_have_gone_stale_are_pointed_out(world, folder):
    world.save("Use Tabs", "Spaces.", "--revision", 1, description="No more tabs")
    world.rewrite("Build", "Run ninja first\n\n## Then\nTest")
    assert kinds(world.ok("off", "--yes")) == ["stale_index"] * 2


def test_the_user_file_goes_with_its_last_memory(world, folder):
    world.save("style", "Be brief.", "--scope", "user")
    off(world, "--user-memories")
    world.ok("forget", "style", "--purge")
    assert kinds(world.ok("status")) == ["user_file"]
    world.ok("export", "claude", "--user-memories", "--yes")
    assert not (world.claude / "rules").exists()


def test_an_agent_that_never_ran_in_a_project_is_named_as_the_cause(world):
    world.install("gemini")
    world.ok("on", "--yes")
    world.save("ports")
    assert "Start it there once" in world.run("off", "--yes").output
