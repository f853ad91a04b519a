"""Every import source, set up in a world from the invented fixtures."""

import hashlib
import json
import shutil
from pathlib import Path

from support.world import World, write

FIXTURES = Path(__file__).parents[2] / "fixtures" / "sources"


class Installed:
    """`add` puts one more note into the store."""

    def __init__(self, root, args, add):
        self.root, self.args, self.add = root, ("import", *args), add


def _copy(name, to):
    return Path(shutil.copytree(FIXTURES / name, to, dirs_exist_ok=True))


def _append(path, text):
    path.write_text(path.read_text() + text)


def _files_in(folder):
    return lambda name, body: write(folder / f"{name}.md", body)


def codex(world):
    root = _copy("codex", world.codex / "memories")
    return Installed(
        root,
        ["codex"],
        lambda name, body: _append(root / "MEMORY.md", f"\n# Task Group: {name}\n\n{body}\n"),
    )


def omo(world, identity=None):
    identity = str(identity or world.cwd)
    label = f"{Path(identity).name}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    repo = _copy("omo", world.home / ".omo/memory/agents" / label / "repo")
    world.git(repo, "init", "--quiet")

    def add(name, body):
        write(repo / "notes" / f"{name}.md", body)
        commit()

    def commit():
        world.git(repo, "add", "--all")
        world.git(repo, "commit", "--quiet", "--message=notes")

    commit()
    return Installed(repo, ["omo"], add)


def houston(world):
    root = _copy("houston", world.home / ".houston/memory")
    meta = {"v": 1, "label": "shop", "root": str(world.cwd)}
    write(root / "repos/0123456789abcdef/meta.json", json.dumps(meta))
    return Installed(root, ["houston"], _files_in(root / "global"))


def aside(world):
    root = _copy("aside", world.home / ".aside/u/1/memory")
    return Installed(
        root,
        ["aside", "1/agent"],
        lambda name, body: write(root / f"agent/{name}.md", f"## Current\n### It\n{body}\n"),
    )


def markdown(world):
    root = _copy("markdown", world.home / "vault")
    return Installed(root, ["markdown", root], _files_in(root))


def knowledge_graph(world):
    root = _copy("knowledge-graph", world.home / "graph")

    def add(name, body):
        entity = {"type": "entity", "name": name, "entityType": "fact", "observations": [body]}
        _append(root / "memory.jsonl", f"{json.dumps(entity)}\n")

    return Installed(root, ["knowledge-graph", root / "memory.jsonl"], add)


def bundle(world):
    file = world.home / "backup" / "memory.jsonl"
    with World(world.root / "elsewhere") as other:
        other.ok(*markdown(other).args, "--scope", "user")
        other.ok("export", "bundle", file, "--yes")

    def add(name, body):
        *lines, end = file.read_text().splitlines()
        made = {"id": hashlib.sha256(name.encode()).hexdigest()[:16], "name": name, "body": body}
        lines.append(json.dumps(json.loads(lines[-1]) | made))
        file.write_text("\n".join([*lines, end]))

    return Installed(file.parent, ["bundle", file], add)


def claude(world):
    root = world.claude_notes({"tabs.md": "Use tabs.", "ports.md": "Port 8140."})
    return Installed(root, ["claude"], _files_in(root))


def muse(world):
    (world.home / ".config/muse").mkdir(parents=True)
    root = world.cwd / ".agents/memory"
    write(root / "tabs.md", "Use tabs.")
    write(root / "ports.md", "Port 8140.")
    return Installed(root, ["muse"], _files_in(root))


def gemini(world):
    root = world.home / ".gemini/tmp/shop/memory"
    write(root.parent / ".project_root", str(world.cwd))
    write(root / "tabs.md", "Use tabs.")
    write(root / "ports.md", "Port 8140.")
    return Installed(root, ["gemini"], _files_in(root))


def qwen(world):
    root = world.home / ".qwen/projects" / world.claude_notes().parent.name / "memory"
    write(root / "tabs.md", "Use tabs.")
    write(root / "ports.md", "Port 8140.")
    return Installed(root, ["qwen"], _files_in(root))


ALL = [aside, bundle, claude, codex, gemini, houston, knowledge_graph, markdown, muse, omo, qwen]


def arrows(world, name, **how):
    """A memory's outgoing links."""
    found = world.ok("show", name, **how)["neighbours"]
    return {(each["relation"], each["name"]) for each in found if each["direction"] == "out"}
