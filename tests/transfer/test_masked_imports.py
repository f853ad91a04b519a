"""A note with a credential comes in masked, and its file is never overwritten with the mask."""

import json

import pytest

from support import sources
from support.credentials import fake_token, fakes, pem_header
from support.world import messages, note, statuses, tree, write

PASSWORD = fakes()["env-password"].value
BODY = "Seed the walrus database first.\nLog in with DB_PASSWORD={}\nThen run the suite."


@pytest.fixture
def folder(world):
    world.install_claude()
    files = {"e2e.md": note("e2e", body=BODY.format(PASSWORD)), "MEMORY.md": "- [E2E](e2e.md)\n"}
    return world.claude_notes(files)


@pytest.mark.parametrize(
    "install", [each for each in sources.ALL if each.__name__ != "bundle"], ids=lambda f: f.__name__
)
@pytest.mark.quick_first(2)
def test_every_source_brings_it_in_masked_and_lists_it_once(world, install):
    source, token = install(world), fake_token()
    source.add("leak", f"Push the walrus image with {token}")
    before = tree(source.root, skip=())
    preview, result = world.ok(*source.args, "--dry-run"), world.ok(*source.args)
    assert set(result["counts"]) == {"new"} and statuses(preview) == statuses(result)
    assert "masked" in messages(preview) and "masked" in messages(result)
    assert any("Push the walrus image with ****" in each["body"] for each in world.ok("list"))
    assert token not in json.dumps([preview, result, world.ok("import", "--last")])
    again = world.ok(*source.args)
    assert set(again["counts"]) == {"unchanged"} and "masked" not in messages(again)
    assert token.encode() not in world.stored_bytes()
    assert tree(source.root, skip=()) == before


def test_a_bundle_from_before_the_scan_knew_it_comes_in_masked(world):
    source = sources.bundle(world)
    source.add("leak", "The walrus login is in the drawer")
    path = source.args[-1]
    path.write_text(path.read_text().replace("login is in the drawer", "password is marmalade"))
    assert "masked" in messages(world.ok(*source.args))
    assert world.ok("show", "leak")["body"] == "The walrus password is ****"
    assert "masked" not in messages(world.ok(*source.args))


@pytest.mark.parametrize(
    "text",
    [
        "---\ndb_password: {0}\n---\nThe walrus database.",
        "---\nname: walrus-{0}\ndescription: It takes {0}\n---\nThe password is {0}.",
        "---\ndescription: The walrus password\n---\n{0}",
        "Walrus " * 26 + "password: {0} is where the description is cut",
        f"The walrus key:\n{pem_header('PRIVATE KEY')}\n{fakes()['pem'].value}\n{{0}}{{0}}\n",
    ],
)
def test_no_field_keeps_any_of_it(world, text):
    folder = world.claude_notes({"n.md": text.format(PASSWORD)})
    assert world.ok("import", "claude")["counts"] == {"new": 1}
    assert PASSWORD[:6].lower().encode() not in world.stored_bytes().lower()
    assert world.ok("export", "claude", "--yes")["counts"] == {"unchanged": 1}
    assert (folder / "n.md").read_text() == text.format(PASSWORD)


def test_a_file_that_is_named_after_it_stays_out(world):
    world.claude_notes({"db-marmalade.md": "The db password is marmalade."})
    result = world.ok("import", "claude")
    assert result["counts"] == {"secret": 1} and "Rename it" in messages(result)


def test_on_and_off_give_the_agent_the_note_and_leave_its_file(world, folder, no_worker):
    before = tree(folder)
    assert "masked" in messages(world.ok("on", "--yes"))
    assert world.ok("show", "e2e")["body"] == BODY.format("****")
    assert "e2e" not in messages(world.ok("off", "--yes"))
    assert tree(folder) == before


@pytest.mark.parametrize(
    ("change", "command"),
    [("edit", ("off", "--yes")), ("forget", ("export", "claude", "--all", "--yes"))],
)
def test_a_change_here_is_listed_and_not_written(world, folder, no_worker, command, change):
    before = tree(folder)
    world.ok("on", "--yes") if command[0] == "off" else world.ok("import", "claude")
    if change == "edit":
        world.rewrite("e2e", BODY.format("****") + "\nIt takes a minute.")
    else:
        world.ok("forget", "e2e")
    assert "by hand" in messages(world.ok(*command))
    assert tree(folder) == before


def test_keeping_ours_in_a_conflict_does_not_overwrite_it(world, folder):
    world.ok("import", "claude")
    world.rewrite("e2e", "Ours.")
    theirs = write(folder / "e2e.md", note("e2e", body=f"Theirs. DB_PASSWORD={PASSWORD}"))
    assert statuses(world.ok("import", "claude")) == {"e2e": "conflict"}
    assert PASSWORD not in world.run("conflicts").output
    world.ok("conflicts", "resolve", "e2e", "--keep", "ours", "--yes")
    assert statuses(world.ok("export", "claude", "--yes")) == {"e2e": "secret"}
    assert PASSWORD in theirs.read_text()


def test_a_vault_is_not_overwritten_by_an_export(world):
    page = write(world.home / "vault/e2e.md", BODY.format(PASSWORD))
    world.ok("import", "markdown", page.parent)
    world.rewrite("e2e", "Ours.")
    assert statuses(world.ok("export", "markdown", page.parent, "--yes")) == {"e2e": "secret"}
    assert page.read_text() == BODY.format(PASSWORD)


def test_facts_in_the_index_come_in_masked_and_a_change_to_them_becomes_a_note(world):
    index = f"## Tests\n{BODY.format(PASSWORD)}\n\n## Style\nUse tabs.\n"
    folder = world.claude_notes({"MEMORY.md": index})
    world.ok("import", "claude")
    assert world.ok("show", "Tests")["body"] == BODY.format("****")
    world.rewrite("Tests", BODY.format("****") + "\nIt takes a minute.")
    world.rewrite("Style", "Use spaces.")
    result = world.ok("export", "claude", "--yes")
    assert statuses(result) == {"Tests": "new", "Style": "new"} and "stay" in messages(result)
    written = tree(folder)
    assert written.pop("MEMORY.md").startswith(index.encode())
    assert b"It takes a minute." in b"".join(written.values())
    assert b"Use spaces." in b"".join(written.values())
    assert PASSWORD.encode() not in world.stored_bytes()


@pytest.mark.parametrize(
    "command", [("off", "--yes"), ("export", "claude", "--add-only", "--yes")], ids=lambda c: c[0]
)
@pytest.mark.posix("files have no modes")
def test_new_notes_are_written_beside_an_index_with_a_credential(world, no_worker, command):
    index = f"- [db](db.md) - about\r\n- wifi password: {PASSWORD}  \r\n".encode()
    folder = world.claude_notes({"db.md": note("db")})
    (folder / "MEMORY.md").write_bytes(index)
    (folder / "MEMORY.md").chmod(0o600)
    world.ok("on", "--yes")
    world.save("new", "The walrus runs at night.")
    assert PASSWORD not in json.dumps(world.ok(*command))
    assert "The walrus runs at night." in (folder / "new.md").read_text()
    before, added = (folder / "MEMORY.md").read_bytes().split(b"- [new](new.md)")
    assert before == index and added.count(b"\n") == 1
    assert (folder / "MEMORY.md").stat().st_mode & 0o777 == 0o600
    assert set(world.ok("import", "claude")["counts"]) == {"unchanged"}
    assert PASSWORD.encode() not in world.stored_bytes()


def test_a_forgotten_notes_pointer_stays_only_if_it_holds_a_credential(world):
    line = f"- [db](db.md) - log in with DB_PASSWORD={PASSWORD}\n"
    files = {"db.md": note("db"), "ci.md": note("ci"), "MEMORY.md": f"{line}- [ci](ci.md)\n"}
    folder = world.claude_notes(files)
    world.ok("import", "claude")
    world.ok("forget", "db")
    world.ok("forget", "ci")
    world.ok("export", "claude", "--yes")
    assert tree(folder) == {"MEMORY.md": line.encode()}
    world.ok("import", "claude")
    assert world.names() == []
    assert PASSWORD.encode() not in world.stored_bytes()
