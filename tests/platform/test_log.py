import stat
import sys

import pytest

from fleet_memory.platform.home import Home
from fleet_memory.platform.log import log, read_log
from support.credentials import fake_token

BROKEN = """
import sys
from fleet_memory.app.memories import Memories
def fail(self, draft, *more): raise KeyError(repr(draft))
Memories.save = Memories.save_all = fail
from fleet_memory.main import main
main()
"""


def test_an_unexpected_error_names_the_log_which_has_its_place_but_no_text(on_world):
    world, program = on_world, [sys.executable, "-c", BROKEN]
    done = world.spawn("save", "quokka", "--description=d", "--body=zebrafish", command=program)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "fleet-memory logs" in done.stderr
    server = world.mcp(command=[*program, "mcp", "--agent", "claude"])
    reply = server.refused("memory_save", name="quokka", description="d", body="zebrafish")
    assert "fleet-memory logs" in reply
    shown = world.run("logs").output
    assert "command: KeyError" in shown and "tool: KeyError" in shown and " in fail" in shown
    assert "zebrafish" not in shown and "quokka" not in shown


def test_everyday_work_is_logged_without_its_text(on_world):
    world, token = on_world, fake_token()
    world.save("quokka", "A zebrafish.")
    world.refused("save", "n", "--description=d", f"--body={token}")
    world.hook(event="UserPromptSubmit", prompt=f"Is the okapi {token}?")
    world.ok("worker", "now")
    text = Home(world.store).log.read_text()
    assert "switch on" in text and "job " in text
    assert not any(word in text for word in ("quokka", "zebrafish", "okapi", token))


@pytest.mark.posix("files have no modes")
def test_the_log_is_private_and_keeps_only_the_latest(on_world):
    home = Home(on_world.store)
    for number in range(400):
        log(home, f"{'.' * 10_000} {number}")
    files = list(home.log.parent.iterdir())
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    assert sum(file.stat().st_size for file in files) < 1_600_000
    numbers = [int(line.split()[-1]) for line in read_log(home) if "..." in line]
    assert numbers == list(range(400 - len(numbers), 400)) and len(numbers) > 100
