"""The real llama.cpp with a small model, which can repeat a fact from its system prompt."""

import json
import shlex
import sys

import pytest

from support.real_agents import INSTALLED, obstacle, sandboxed, skip_or_fail
from support.world import PROGRAM, write

BIN, MODEL = INSTALLED / "llama/bin", INSTALLED / "small.gguf"
QUESTION = "What is the name of the staging server?"
SETTINGS = ["-m", str(MODEL), "--temp", "0", "-n", "30", "-c", "2048", "-t", "1"]
WAIT_UNTIL_READY = """
import contextlib, time, urllib.request
for _ in range(600):
    with contextlib.suppress(OSError):
        urllib.request.urlopen("http://127.0.0.1:9931/health")
        break
    time.sleep(0.1)
"""


@pytest.fixture
def llama(world):
    if obstacle() or not (BIN.is_dir() and MODEL.exists()):
        skip_or_fail(
            obstacle() or "llama.cpp is not installed (`make llama` needs micromamba)", "llama"
        )
    for program in ("llama-cli", "llama-server"):
        (world.root / "bin").mkdir(exist_ok=True)
        (world.root / "bin" / program).symlink_to(BIN / program)
    world.env["PATH"] = f"{world.root / 'bin'}:{world.env['PATH']}"
    world.save("staging", description="The name of the staging server is Marigold.")
    world.ok("on", "--yes")
    return world


def test_llama_cli_answers_from_the_index(llama):
    command = [*PROGRAM, "run", "lcpp", "--", *SETTINGS, "-sys", "Be brief.", "-st", "-p", QUESTION]
    assert "Marigold" in sandboxed(llama, command).output()
    llama.ok("off", "--yes")
    assert "Marigold" not in sandboxed(llama, command).output()


def with_server(world, command):
    script = f"""
        llama-server {shlex.join(SETTINGS)} --port 9931 >/dev/null 2>&1 &
        trap "kill $!" EXIT
        {shlex.join([sys.executable, "-c", WAIT_UNTIL_READY])}
        {command}
    """
    return sandboxed(world, ["sh", "-c", script]).output()


def test_the_chat_with_llama_server_answers_from_the_index(llama):
    chat = shlex.join([*PROGRAM, "run", "lcpp", "--server", "http://127.0.0.1:9931"])
    assert "Marigold" in with_server(llama, f"echo {json.dumps(QUESTION)} | {chat}")


def test_junk_from_a_tiny_model_changes_nothing(llama):
    llama.save("refunds", "Refunds take a week; see [[policy]].")
    llama.ok("worker", "stop")
    settings = 'tidy_up = true\nmodel = "http://127.0.0.1:9931"\nmodel_tokens = 600\n'
    write(llama.store / "config.toml", settings)
    before = llama.ok("list")
    result = json.loads(with_server(llama, shlex.join([*PROGRAM, "tidy", "run", "--json"])))
    assert result["discarded"] + result["kept"] + len(result["suggested"]) == 1
    assert 0 < result["tokens"] <= 700 and llama.ok("list") == before
