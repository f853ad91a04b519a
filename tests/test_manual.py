"""The manual's commands run as they are written, and print what it says they do."""

import re
import shlex
from pathlib import Path

import pytest

from support.devices import bare_remote
from support.world import note, tree

DOCS = Path(__file__).parents[1] / "docs"


def follow(world, page, replaced=()):
    """Run each `sh` block. A `text` block that follows one must be part of its output."""
    said, ran = "", 0
    for kind, block in re.findall(r"(?s)```(sh|text)\n(.*?)```", (DOCS / page).read_text()):
        if kind == "text":
            assert block.strip() in said
            continue
        said = ""
        for old, new in dict(replaced).items():
            block = block.replace(old, str(new))
        for line in block.replace("\\\n", "").strip().splitlines():
            program, *words = shlex.split(line, comments=True)
            done = world.spawn(*words, "--yes")  # in place of the answer at a terminal
            assert (program, done.returncode) == ("fleet-memory", 0), (line, done.stderr)
            said, ran = said + done.stdout, ran + 1
    assert ran


@pytest.mark.slow
def test_the_tutorial(world):
    notes = world.claude_notes({"ports.md": note("ports")})
    world.install_codex()
    before = tree(world.codex)
    follow(world, "tutorial.md")
    assert tree(world.codex) == before
    assert "Fridays" in (notes / "deploys.md").read_text()


@pytest.mark.parametrize("page", ["rules.md", "trust.md", "backup.md"])
@pytest.mark.slow
def test_a_how_to_page(on_world, page):
    follow(on_world, f"how-to/{page}")


@pytest.mark.slow
def test_the_steps_for_a_second_device(world):
    page = (DOCS / "how-to/second-device.md").read_text().partition("## If both")[0]
    (copy := world.root / "page.md").write_text(page)
    follow(world, copy, {"git@example.com:me/memory.git": bare_remote(world)})
    assert world.ok("status")["sync"]["state"] == "ready"
