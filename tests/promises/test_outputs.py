"""docs/json.md names the keys of each command's `--json`, and the exit codes."""

import shlex

from promises.json_page import named_keys
from support.devices import bare_remote
from support.histories import STAT, sessions_that_run
from support.transcripts import ClaudeSession
from support.world import note, write

_OPEN_MAPS = (
    "counts",
    "review",
    "properties",
    "queued_work",
    "recent_work",
    "problems",
    "transcripts",
    "env",
)
COMMANDS = {
    "on": "on --yes",
    "status": "status",
    "doctor": "doctor",
    "save": "save ports --description=d --body='See [[nothing]] and [[deploys]].'",
    "show": "show ports",
    "list": "list",
    "log": "log ports",
    "search": "search ports",
    "pack": "pack 'ports, see deploys'",
    "guard": "guard ports deploy",
    "ask": "ask ports",
    "conversations list": "conversations",
    "conversations search": "conversations search tests",
    "conversations read": "conversations read s1",
    "handoff": "handoff",
    "threads open": "threads open release --brief=Ship.",
    "threads list": "threads",
    "threads close": "threads close release",
    "promote": "promote",
    "documents add": "documents add --text=Refunds. --name=handbook",
    "documents list": "documents",
    "documents search": "documents search refunds",
    "sessions list": "sessions",
    "sessions index": "sessions index",
    "review list": "review list",
    "review approve": "review approve --all",
    "learn": "learn",
    "lint": "lint",
    "import": "import markdown ~/notes",
    "conflicts list": "conflicts",
    "export": "export markdown out --yes",
    "projects list": "projects",
    "snapshots take": "snapshots take",
    "sync": "sync --remote REMOTE",
    "tokens create": "tokens create laptop --access=read",
    "devices list": "devices",
    "config set": "config set pack false",
    "launch": "launch claude",
    "forget --purge": "forget ports --purge",
}


def keys_in(value, path=""):
    """Two levels deep. `[]` stands for the items of a list."""
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item, f"{path}[].")}
    found = set()
    for key, inner in value.items() if isinstance(value, dict) else ():
        found.add(path + key)
        if key not in _OPEN_MAPS and not path.strip("[]."):
            found |= keys_in(inner, path + key + "." * isinstance(inner, dict))
    return found


def outputs(world):
    world.claude_notes({"deploys.md": note("deploys")})
    write(world.home / "notes/ports.md", "Other text.")
    remote, found = bare_remote(world), {}
    for label, typed in COMMANDS.items():
        if label == "learn":
            sessions_that_run(world, *STAT, days_ago=1)
        found[label] = keys_in(world.ok(*shlex.split(typed.replace("REMOTE", remote.as_posix()))))
        if label == "on":
            world.ok("config", "set", "approval", "always")
            session = ClaudeSession(world, first_prompt="Run the tests.")
            session.save("held")
            session.reply("Done.")
    return found


def test_each_command_prints_the_keys_that_the_manual_names(world):
    printed, named = outputs(world), named_keys()
    # An empty list shows nothing of its items. `status` checks those of this one.
    named["on"] -= {"attention[].kind", "attention[].message"} - printed["on"]
    assert printed == named


def test_exit_codes_and_the_error_object(world):
    assert [world.run(*args).exit_code for args in (["list"], ["show", "n"], ["show"])] == [0, 1, 2]
    assert world.spawn("hook", "no such agent").returncode == 0
    assert '"kind": "not_found"' in world.run("show", "n", "--json").stdout
