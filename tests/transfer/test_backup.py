"""A whole bundle is a backup, and each preview says what it leaves out."""

import pytest

from support.transcripts import ClaudeSession
from support.world import World, messages, write


@pytest.fixture
def lived_in(on_world):
    world = on_world
    world.save("no-force", "Others build on main.")
    world.ok("guard", "no-force", "git push --force")
    world.ok("forget", world.save("binned")["id"])
    world.ok(
        "documents", "add", write(world.root / "docs/runbook.md", "Restart the quokka.").parent
    )
    session = ClaudeSession(world)
    session.types("No, always use pnpm here, never npm.")
    session.stops()
    world.ok("conversations")
    return world


def test_it_has_guards_suggestions_and_documents_whose_files_are_gone(lived_in, tmp_path):
    world, bundle = lived_in, tmp_path / "all.jsonl"
    said = messages(world.ok("export", "bundle", bundle, "--yes"))
    assert "1 guard, 1 suggestion, 1 document source" in said
    assert "Left out: 1 memory in the trash, 1 conversation that the agents still have" in said
    (world.root / "docs/runbook.md").unlink()
    with World(tmp_path / "new") as new:
        preview = messages(new.ok("import", "bundle", bundle, "--dry-run"))
        assert "1 guard" in preview and "Not in the bundle: 1 memory in the trash" in preview
        assert "Only the user" in new.refused("import", "bundle", bundle, env={"GEMINI_CLI": "1"})
        for _ in range(2):
            new.ok("import", "bundle", bundle)
        assert [each["patterns"] for each in new.ok("guard")["guards"]] == [["git push --force"]]
        assert len(new.ok("review")["suggestions"]) == 1
        assert "quokka" in new.run("documents", "show", "docs", "runbook.md").output


@pytest.mark.parametrize("part", ["--only=no-force", "--project=."])
def test_a_part_says_what_it_lacks(lived_in, tmp_path, part):
    for how in ("--dry-run", "--yes"):
        said = messages(lived_in.ok("export", "bundle", tmp_path / "part.jsonl", part, how))
        assert "Left out: 1 guard, 1 suggestion, 1 document source" in said and "Also" not in said


def test_it_has_no_turn_that_knows_of_a_project_excluded_since(on_world, tmp_path):
    world, client = on_world, on_world.repo("client")
    session = ClaudeSession(world, first_prompt="About the shop.")
    session.reply("Yes.")
    session.prompt("Look at the deal.")
    session.result(session.use("Read", file_path=str(write(client / "deal.txt", "Okapi"))), "Okapi")
    session.reply("The deal is with Okapi.")
    world.ok("conversations")
    session.file.unlink()
    world.ok("projects", "exclude", client, "--yes")
    world.ok("export", "bundle", bundle := tmp_path / "all.jsonl", "--yes")
    assert "About the shop." in bundle.read_text() and "Okapi" not in bundle.read_text()
