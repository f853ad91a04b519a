"""JSON with comments and trailing commas, and whole files of our own."""

import pytest

from fleet_memory.configedit import jsonc_text
from fleet_memory.configedit.draft import read_config
from support.world import messages, write

TEXTS = [
    "// only a comment",
    "{/* empty */}",
    '{"a": 1,}',
    '{\n  "a": "// no comment", // mine\n}\n',
    '\ufeff{\r\n\t"a": [1, 2,], /* one, */\r\n\t"hooks": { // mine\r\n\t},\r\n}',
    '{\n  "hooks": {\n    "AfterAgent": [\n      {"hooks": []} // mine\n    ]\n  }\n  // last\n}',
]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("later", ["", "\n// added while on\n"])
@pytest.mark.quick_first(2)
def test_comments_stay_and_every_byte_comes_back(world, text, later):
    file = write(world.home / ".gemini/settings.json", text.encode())
    world.ok("on", "--yes")
    edited = file.read_bytes().decode()
    assert "fleetmem" in jsonc_text.parse(edited.lstrip("\ufeff"))["mcpServers"]
    assert all(edited.count(each) == text.count(each) for each in ("mine", "last", "/* ", "only"))
    write(file, (edited + later).encode())
    world.ok("off", "--yes")
    restored = file.read_bytes().decode()
    if later:
        assert "fleet" not in restored and later.strip() in restored
        assert all(restored.count(each) == text.count(each) for each in ("mine", "last", "/* "))
        assert jsonc_text.parse(restored.lstrip("\ufeff")) == jsonc_text.parse(
            text.lstrip("\ufeff")
        )
    else:
        assert restored == text


def test_an_open_comment_is_reported_and_left(world):
    file = write(world.home / ".gemini/settings.json", "{} /* open")
    assert "settings.json" in world.run("on", "--yes").output
    assert file.read_text() == "{} /* open"


@pytest.mark.parametrize("is_changed", [False, True])
def test_a_file_of_ours_goes_at_off_unless_the_user_changed_it(world, is_changed):
    world.install("pi")
    world.ok("on", "--yes")
    file = world.home / ".pi/agent/extensions/fleet-memory.js"
    text = file.read_text() + "// mine\n" * is_changed
    write(file, text)
    assert ("may have no memory" in messages(world.ok("status"))) == is_changed
    result = world.ok("off", "--yes")
    assert file.exists() == is_changed == ("fleet-memory.js" in messages(result))
    assert not is_changed or file.read_text() == text


@pytest.mark.parametrize(
    ("agent", "after", "comment"),
    [
        ("gemini", '"mcpServers": {', "// add the docs server here"),
        ("gemini", '"fleetmem": {', "/* do not remove */"),
        ("gemini", '"BeforeTool": [', '// see "the wiki"'),
        ("gemini", '"type": "command",', "// slow?"),
        ("qwen", '"hooks": {', "// mine go first"),
        ("codex", "[mcp_servers.fleetmem]", "# it's ours"),
        ("codex", 'command = "/bin/sh"', "# not bash"),
    ],
)
@pytest.mark.quick_first(1)
def test_a_comment_in_what_on_made_outlives_off(world, agent, after, comment):
    file = world.install(agent) or write(world.codex / "config.toml", 'model = "m"\n')
    before = read_config(file, has_comments=agent != "codex")
    world.ok("on", "--yes")
    assert after in file.read_text()
    write(file, file.read_text().replace(after, f"{after} {comment}\n", 1))
    world.ok("off", "--yes")
    assert file.read_text().count(comment) == 1
    assert read_config(file, has_comments=agent != "codex") == before
