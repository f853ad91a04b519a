import shlex

from fleet_memory.platform.locks import locked
from support.browser import expect
from support.world import World, note, tree, write

SWITCH = "Sessions use fleet memory"


def test_the_switch_asks_with_counts_and_diffs_then_tells_the_result(world, console):
    write(world.claude / "settings.json", '{"theme": "dark"}\n')
    folder = world.claude_notes({"a.md": note("a"), "broken.md": b"caf\xe9"})
    before = tree(world.home)
    console.go("/settings").sees("Off", "0 memories")
    console.press(SWITCH)
    console.sees("1 new", "+ autoMemoryEnabled = false", "broken.md")
    console.press("Cancel")
    assert tree(world.home) == before
    console.press(SWITCH)
    console.press("Switch on")
    console.sees("Last import", "1 memory", "1 project", "no session yet")
    console.go("/").sees("broken.md")
    console.go("/settings")
    expect(console.page.get_by_role("switch", name=SWITCH)).to_be_checked()
    console.press("Check their health")
    console.sees("No faults found")
    world.save("b")
    world.save("style", None, "--scope", "user")
    console.go("/settings").press(SWITCH)
    console.sees("Notes to write back", "- autoMemoryEnabled")
    console.press("Include my user memories…")
    console.lacks("Include my user memories")
    console.press("Switch off")
    console.sees("Last write-back")
    expect(console.main.locator(".status-line .state")).to_have_text("Off")
    assert (world.claude / "settings.json").read_text() == '{"theme": "dark"}\n'
    assert (folder / "b.md").exists()
    assert any(b"The body of style" in (data or b"") for data in tree(world.claude).values())


def test_progress_shows_until_the_work_is_done(world, console):
    world.claude_notes({"a.md": note("a")})
    console.go("/settings").press(SWITCH)
    with locked(world.store / "switch.lock", 0):
        console.press("Switch on")
        expect(console.page.get_by_role("progressbar")).to_have_accessible_name(
            "Importing from Claude Code"
        )
    expect(console.page.get_by_role("progressbar")).to_have_count(0)
    assert world.ok("status")["phase"] == "on"


def test_a_failing_write_back_has_its_reason_a_retry_and_a_way_out(on_world, console):
    world = on_world
    world.save("a")
    obstacle = write(world.claude_notes(), "a file where the folder belongs")
    console.go("/settings").press(SWITCH)
    console.press("Switch off")
    console.sees("Switching Claude Code off failed, so its own memory stays off", str(obstacle))
    console.press("Switch off anyway…")
    console.sees("even if the write-back fails")
    console.press("Switch off")
    console.sees("Claude Code is owed a write-back")
    assert not (world.claude / "settings.json").exists()
    obstacle.unlink()
    console.press("Retry now")
    console.sees("Last write-back")
    console.lacks("is owed")
    assert (obstacle / "a.md").exists()


def test_one_agent_is_switched_limited_and_repaired(on_world, console):
    console.go("/settings").press("Switch off…", within="Codex")
    console.lacks("Claude Code")
    console.press("Switch off")
    expect(console.rows.filter(has_text="Codex").locator(".state")).to_have_text("Off")
    console.press("Access of Claude Code: read")
    console.sees("Saved.")
    assert on_world.ok("config", "get", "agents.claude.access")["value"] == "read"
    write(on_world.home / ".claude.json", "{}")
    console.press("Check their health")
    console.press("Repair our entries…")
    console.sees("+ mcpServers.fleetmem")
    console.press("Repair")
    console.sees("Repairing.")
    on_world.ok("worker", "wait")
    assert on_world.ok("doctor")["ok"]


def test_the_other_switches_and_each_section_of_settings(world, console, chat_server):
    page = console.go("/settings").page
    console.press("Tidy-up")
    expect(page.get_by_role("switch", name="Tidy-up")).to_be_checked()
    for choice in ("Automatic lint: all", "Outside access: read"):
        console.press(choice)
        expect(page.get_by_label(choice)).to_have_attribute("aria-pressed", "true")

    def save(section, **fields):
        console.fill(**fields)
        page.locator(f"#{section}").evaluate("section => section.dataset.old = ''")
        page.locator(f"#{section}").get_by_role("button", name="Save").click()
        expect(page.locator(f"#{section}:not([data-old])")).to_be_visible()

    save("model", model=chat_server.url)
    console.sees("this goes to the server at 127.0.0.1")
    console.field("approval").select_option("always")
    world.ok("config", "set", "writes_per_turn", "4")
    save("approval", trusted_hosts="a.example, b.example")
    console.fill(conversation_days="9")
    save("tuning", pack_tokens="5", pack_memories="7")
    expect(console.field("conversation_days")).to_have_value("9")
    console.faults_field("pack_tokens", "The least is 100.")
    assert world.ok("config", "get", "pack_memories")["value"] == 3
    save("tuning", pack_tokens="500")
    save("conversations", conversation_days="30")
    wanted = {
        "tidy_up": True,
        "auto_lint": True,
        "outside_access": "read",
        "model": chat_server.url,
        "approval": "always",
        "writes_per_turn": 4,
        "trusted_hosts": ["a.example", "b.example"],
        "pack_tokens": 500,
        "pack_memories": 7,
        "conversation_days": 30,
    }
    assert world.ok("config", "get").items() >= wanted.items()
    console.fill(key="not-a-real-key")
    console.press("Keep the key")
    expect(page.get_by_role("alert")).to_contain_text("keychain")
    assert "not-a-real-key" not in page.content()


def test_a_token_is_shown_once_works_and_is_revoked(world, server, console):
    world.ok("config", "set", "outside_access", "write")
    console.go("/connections").main.get_by_text("How to connect").click()
    console.sees(f"{server.url}/mcp")
    console.page.get_by_label("Token name").fill("container")
    console.press("Create token")
    token = console.page.get_by_role("status").locator(".copyable code").inner_text()
    assert server.call(token, "memory_index")[0]
    assert token not in console.go("/connections").page.content()
    console.press("Revoke")
    console.sees("container can no longer connect")
    assert server.post_call(token, "memory_index").status_code == 401


def test_a_device_joins_by_the_shown_command_and_is_removed(world, console, tmp_path):
    world.save("style", None, "--scope", "user")
    console.go("/connections").page.get_by_label("Device name").fill("laptop")
    console.press("Add device")
    console.sees("run this on laptop")
    console.press("Allow conversations")
    console.sees("reads conversations")
    console.press("New key")
    command = console.page.get_by_role("status").locator(".copyable code").inner_text()
    with World(tmp_path / "laptop") as laptop:
        laptop.ok(*shlex.split(command)[1:])
        laptop.save("theirs", None, "--scope", "user")
        laptop.ok("sync")
        console.go("/remotes").press("Sync now")
        console.sees("received")
        console.go("/connections")
        assert world.names() == laptop.names() == ["style", "theirs"]
        console.press("Remove")
        console.sees("laptop can no longer connect")
        laptop.refused("sync")


def test_a_note_that_is_added_after_the_preview_of_on_is_shown_first(world, console):
    world.claude_notes({"a.md": note("a")})
    console.go("/settings").press(SWITCH)
    console.sees("1 new")
    world.claude_notes({"b.md": note("b")})
    console.press("Switch on")
    console.sees("changed after your preview", "2 new")
    assert world.names() == []
