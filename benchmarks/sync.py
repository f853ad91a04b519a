"""One change from a device to another, beside plain git on the same number of files."""

import statistics
import subprocess

from fleet_memory.adapters.manager import Plugins
from fleet_memory.app.memories import Memories
from fleet_memory.app.saving import Draft
from fleet_memory.core.memory import Scope
from fleet_memory.platform.home import Home
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import OWNER
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.sync.engine import sync
from harness import milliseconds

TURNS = 15


def one_change(sender, receiver, notes):
    """Medians for the sender's sync plus the receiver's, in turns with plain git."""
    root, times = sender.home, {"worker_ms": [], "command_ms": [], "git_ms": []}

    def git(folder, *args):
        identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid"]
        command = ["git", *identity, "-C", folder, *args]
        subprocess.run(command, env=sender.env, check=True, capture_output=True)

    def plain():
        git(one, "pull", "--ff-only")
        git(one, "push")
        git(other, "pull", "--ff-only")

    for name in ("ours.git", "plain.git"):
        git(root, "init", "--bare", "--initial-branch=main", name)
    one, other = root / "notes", root / "clone"
    with (
        sender.without_worker(),  # it would send a change before that is timed
        receiver.without_worker(),
        _runtime(sender) as here,
        _runtime(receiver) as there,
    ):
        sender.run("import", "markdown", sender.write_notes(notes), "--scope", "user")
        for each in (sender, receiver):
            each.run("sync", "--remote", root / "ours.git")
        git(one, "init", "--initial-branch=main")
        git(one, "add", ".")
        git(one, "commit", "--message=all")
        git(one, "push", "--set-upstream", root / "plain.git", "main")
        git(root, "clone", "--no-local", "plain.git", other)
        ways = {
            "worker_ms": lambda: [sync(each, PERSONAL) for each in (here, there)],
            "command_ms": lambda: [each.run("sync") for each in (sender, receiver)],
        }
        for turn in range(TURNS):
            for way, exchange in ways.items():
                draft = Draft(f"{way}-{turn}", "New", f"Change {turn} by {way}.", Scope.USER)
                saved = Memories(here.store, here.principal()).save(draft).memory
                times[way].append(milliseconds(exchange))
                if not there.store.records.get(saved.id):
                    raise RuntimeError("the change did not arrive")
            (one / f"new-{turn}.md").write_text(f"Change {turn}.")
            git(one, "add", f"new-{turn}.md")
            git(one, "commit", "--message=one")
            times["git_ms"].append(milliseconds(plain))
    return {key: statistics.median(each) for key, each in times.items()}


def _runtime(fleet):
    return Runtime(Home(fleet.store), fleet.env, OWNER, None, Plugins())
