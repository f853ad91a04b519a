"""Packs a small invented home as this version stores it. Run it once for each new format."""

import json
import shutil
import sys
import tarfile
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import isolation

isolation.replace_environment(tempfile.mkdtemp())

from fleet_memory.store.schema import MIGRATIONS
from promises.stored_home import CONFIGS, READINGS, ROOT, without_worker
from support.devices import bare_remote
from support.transcripts import ClaudeSession
from support.world import World, note, write


def fill(world):
    world.git(world.cwd, "remote", "add", "origin", "https://example.invalid/acme/shop.git")
    for name, text in CONFIGS.items():
        write(world.home / name, text)
    world.claude_notes({"MEMORY.md": "- [Ports](ports.md) — the gateway has its own\n"})
    world.claude_notes({"ports.md": note("ports"), "old.md": note("old", body="A dropped rule.")})
    world.ok("snapshots", "take")
    world.ok("on", "--yes")
    world.ok("config", "set", "agents.codex.deny", "forget")
    world.save("style", "- Tabs\n- 简短的回答", "--scope", "user", "--type", "feedback")
    world.save("deploys", "Staging first, see [[missing]].")
    world.rewrite("deploys", "Staging, then production. See [[missing]].")
    world.ok("patch", "deploys", "--link", "ports", "--relation", "depends_on")
    world.ok("pin", "deploys")
    world.ok("limit", "style", "claude")
    world.ok("guard", "style", "git push --force")
    world.save("aside", None, "--scope", "thread", "--thread", "s1")
    world.save("binned")
    world.ok("forget", "binned")
    world.ok("forget", "old", "--purge")
    world.ok("lint", "--apply")
    session = ClaudeSession(world, first_prompt="Why did we drop the zeppelin?")
    session.save("airships", "Too slow.")
    session.use("WebSearch")
    session.save("held", "Read on the web.")
    session.reply("It was too slow.")
    session.server.close()
    session.end()
    world.ok("documents", "add", "--text", "# Handbook\nRefunds take a week.")
    world.ok("tokens", "create", "container", "--access", "read")
    team = bare_remote(world, "team.git")
    world.ok("teams", "join", "platform", "--remote", team, "--as", "Dev1")
    world.ok("teams", "bind", "platform")
    world.save("releases", "On Mondays.", "--scope", "team")
    world.ok("sync", "--remote", bare_remote(world))
    world.ok("export", "bundle", world.root / "bundle.jsonl", "--yes")


def anonymous(entry):
    if entry.name.endswith((".sample", ".lock", "launcher.sh", "hook.py", "/hooks")):
        return None
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    shutil.rmtree(ROOT, ignore_errors=True)
    with World(ROOT) as world, without_worker(world):
        fill(world)
        answers = {reading: world.ok(*reading.split()) for reading in READINGS}
    write(ROOT / "answers.json", json.dumps({"at": time.time(), "answers": answers}, indent=1))
    with tarfile.open(Path(__file__).with_name(f"format-{len(MIGRATIONS)}.tar.gz"), "x:gz") as tar:
        tar.add(ROOT, ".", filter=anonymous)
    shutil.rmtree(ROOT)
