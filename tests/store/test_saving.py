import json
import stat

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.limits import check_content
from fleet_memory.core.memory import USER_SCOPE, Author, Content, Memory
from fleet_memory.store import memory_files
from support.credentials import fake_credentials, fake_token
from support.world import fake_program


def attempt(world, name="n", body="b", description="d", *more):
    return world.refused("save", name, "--description", description, "--body", body, *more)


def test_a_saved_memory_has_the_fields_of_the_contract(world):
    saved = world.save("Build steps", "Run make.\n\n  indented\n", "--type", "Person")
    assert world.ok("show", "build_steps")["id"] == saved["id"]
    expected = {"name": "Build steps", "scope": "project", "project": "shop", "type": "person"}
    expected |= {"body": "Run make.\n\n  indented\n", "revision": 1, "origin": ""}
    assert saved | expected == saved
    assert saved["author"] == {
        "agent": "user",
        "session": "",
        "branch": "main",
        "check": "",
        "member": "",
    }


def test_the_same_text_again_is_no_change(world):
    world.save("n", "text")
    assert world.save("N", "text")["outcome"] == "unchanged"
    assert world.save("n", "text", "--revision", 7)["revision"] == 1


def test_other_text_needs_the_current_revision(world):
    world.save("Site Roadmap", "first text")
    assert "first text" in attempt(world, "site-roadmap", "second")
    assert world.save("site_roadmap", "second", "--revision", 1)["revision"] == 2
    result = world.run(
        "save", "Site Roadmap", "--description=d", "--body=x", "--revision=1", "--json"
    )
    assert json.loads(result.stdout)["error"]["current"]["body"] == "second"
    assert world.names() == ["Site Roadmap"]


def test_a_revision_of_a_memory_that_is_gone_does_not_revive_it(world):
    world.save("n")
    world.ok("forget", "n")
    assert "may have been forgotten" in attempt(world, "n", "b", "d", "--revision", 1)


def test_reads_resolve_thread_then_project_then_user(world):
    for scope in ("user", "project", "thread"):
        world.save("n", scope, "--scope", scope, "--thread", "T/1")
    assert world.ok("show", "n", "--thread", "T/1")["body"] == "thread"
    assert world.ok("show", "n")["body"] == "project"
    assert world.ok("show", "n", cwd=world.repo("other"))["body"] == "user"
    assert world.ok("show", "n", "--scope", "user")["body"] == "user"


@pytest.mark.parametrize("command", ["forget", "pin", "revert", "edit"])
def test_an_ambiguous_change_is_refused(world, command):
    world.save("n", "a", "--scope", "user")
    world.save("n", "b", "--scope", "project")
    assert "Give the scope or the id" in world.refused(command, "n")


def test_an_update_keeps_scope_type_and_pin(world):
    first = world.save("n", "a", "--scope", "user", "--type", "feedback")
    world.ok("pin", first["id"])
    updated = world.rewrite("n", "b")
    assert (updated["scope"], updated["type"], updated["pinned"]) == ("user", "feedback", True)
    assert not world.ok("unpin", "n")["pinned"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("x" * 129,), "name is too long"),
        ((" _ ",), "name is empty"),
        (("a\x1b[31m",), "control character"),
        (("n", "b", "x" * 2001), "description is too long"),
        (("n", "b", "  "), "description is empty"),
        (("n", "é" * (128 * 1024 + 1)), "body is too long"),
        (("n", "a\udcffb"), "body is not text"),
        (("n", "b", "d", "--type", "a/b"), "type must be a word"),
        (("n", "b", "d", "--scope", "thread"), "--thread"),
    ],
)
def test_bad_input_is_refused_by_name(world, arguments, named):
    assert named in attempt(world, *arguments)
    assert world.names("--all") == []


def test_the_limits_themselves_are_allowed(world):
    saved = world.save("界" * 128, "word " * 52428 + "done", description="d" * 2000)
    assert len(saved["body"]) == 256 * 1024


@pytest.mark.parametrize("name", ["../../escape", "/etc/x", ".hidden", "a/b", "🦀", "构建", "*?"])
def test_any_name_stays_in_its_folder(world, name):
    saved = world.save(name, "text", "--scope", "user")
    assert world.file_of(saved).parent == world.store / "memories/user"
    assert world.ok("show", name)["id"] == saved["id"]


def test_names_with_one_file_name_are_two_memories(world):
    world.save("C++", "one")
    world.save("C#", "two")
    assert [world.ok("show", name)["body"] for name in ("C++", "C#")] == ["one", "two"]


def test_no_credential_is_stored_in_any_field(world):
    token = fake_token()
    refusal = attempt(world, "n", f"first line\nuse {token}")
    assert "github-token, line 2: ghp_****" in refusal
    assert token not in refusal + attempt(world, token) + attempt(world, "n", "b", token)
    for line in fake_credentials().values():
        assert "credential" in attempt(world, "n", line)
    assert token.encode() not in world.stored_bytes()


@pytest.mark.posix("files have no modes")
def test_the_home_is_private(on_world):
    on_world.claude_notes({"a.md": "A note."})
    on_world.save("n")
    on_world.found("n")
    on_world.ok("off", "--yes")
    for path in (on_world.store, *on_world.store.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_the_home_comes_from_the_flag_then_the_variable(world):
    variable = {"FLEET_MEMORY_HOME": str(world.root / "by-variable")}
    world.save("a", "a", "--home", world.root / "by-flag", env=variable)
    world.save("b", env=variable)
    assert world.names("--home", world.root / "by-flag") == ["a"]
    assert world.names("--home", world.root / "by-variable") == ["b"]
    assert world.names() == []
    assert not world.store.exists()


def test_terminal_escapes_are_not_printed_raw(world):
    world.save("n", "\x1b]0;title\x07")
    assert "\\x1b]0;title\\x07" in world.run("show", "n").output


def editor(world, script):
    code = f"import pathlib, sys\nfile = pathlib.Path(sys.argv[1])\n{script}"
    return {"EDITOR": str(fake_program(world.root / "editor", code))}


def test_edit_saves_what_the_editor_wrote(world):
    world.save("n", "old text")
    script = "file.write_text(file.read_text().replace('old', 'new'))"
    assert world.ok("edit", "n", env=editor(world, script))["body"] == "new text"
    assert world.ok("edit", "n", env=editor(world, ""))["outcome"] == "unchanged"
    assert "Set EDITOR" in world.spawn("edit", "n").stderr
    assert "status 3" in world.refused("edit", "n", env=editor(world, "sys.exit(3)"))


def test_a_refused_edit_keeps_the_users_text_outside_the_store(world):
    world.save("n", "old text")
    done = world.spawn(
        "edit", "n", env=editor(world, f"print('mine {fake_token()}', file=file.open('a'))")
    )
    assert done.returncode == 1
    (draft,) = world.root.glob("fleet-memory-*/n.md")
    assert str(draft) in done.stderr
    assert "mine" in draft.read_text()
    assert world.ok("show", "n")["body"] == "old text"


awkward = st.text(
    st.sampled_from("ab #:-'\"\\[]{}&*!|>%@`\n\t,.0é界\u2028\x85\ufeff~"), max_size=30
)


@settings(max_examples=400)
@given(name=awkward, description=awkward, body=awkward | st.just("---\nid: x\n---\n"))
def test_a_memory_file_is_valid_yaml_and_reads_back_the_same(name, description, body):
    try:
        content = check_content(Content(f"n{name}", f"{description}d", body))
    except FleetMemoryError:
        return
    data = memory_files.render(Memory("0" * 16, *content, USER_SCOPE, None, 1, 0, 0, Author(), ""))
    assert memory_files.parse(data, "stem").content == content
    front = yaml.safe_load(data.decode().split("\n---\n")[0])
    assert (front["name"], front["description"]) == (content.name, content.description)
