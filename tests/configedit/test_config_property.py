"""On, on, off gives back the bytes of generated config files."""

import json
import tempfile
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.config_texts import json_texts, markdown_texts, saved_somehow, toml_texts
from support.world import World, tree, write

homes = st.fixed_dictionaries(
    {
        ".codex/config.toml": saved_somehow(toml_texts()),
        ".claude/settings.json": saved_somehow(json_texts),
    },
    optional={
        ".claude.json": saved_somehow(json_texts),
        ".codex/hooks.json": saved_somehow(json_texts),
        ".claude/CLAUDE.md": saved_somehow(markdown_texts),
        ".codex/AGENTS.md": saved_somehow(markdown_texts),
    },
)


def parsed(home):
    config = tomllib.loads((home / ".codex/config.toml").read_bytes().decode("utf-8-sig"))
    return json.dumps(
        [config, json.loads((home / ".claude/settings.json").read_bytes())], sort_keys=True
    )


@settings(max_examples=30)
@given(files=homes)
@pytest.mark.slow
def test_on_on_off_restores_the_bytes_and_after_a_touch_the_values(files):
    with tempfile.TemporaryDirectory() as root, World(Path(root)) as world:
        for name, data in files.items():
            write(world.home / name, data)
        original, values = tree(world.home), parsed(world.home)
        assert [agent["phase"] for agent in world.ok("on", "--yes")["agents"]] == ["on", "on"]
        switched = tree(world.home)
        assert all(switched[name] != data for name, data in files.items())
        world.ok("on", "--yes")
        assert tree(world.home) == switched
        world.ok("off", "--yes")
        assert tree(world.home) == original

        world.ok("on", "--yes")
        for name in (".codex/config.toml", ".claude/settings.json"):
            write(world.home / name, (world.home / name).read_bytes() + b"\n")
        world.ok("off", "--yes")
        assert parsed(world.home) == values
