"""What is particular to Gemini CLI, Qwen Code, Copilot CLI, opencode and pi, on the real ones."""

import json
import re

import pytest

from support.real_agents import UNASKED, calls, runs, text_of
from support.world import PROGRAM, note, tree, write

NOTE = "If you do not have its tools, ignore this section."
_PIN = [
    {"wait": "kept your words", "keys": ["/fleet-memory pin never-use-imagemagick", "\r"]},
    {"wait": "Pinned never-use-imagemagick"},
]


def saves(agent, name="n"):
    return calls(agent, "memory_save", name=name, description="d", body="b")


@pytest.mark.parametrize("agent", ["qwen", "copilot", "opencode", "pi"])
def test_a_standalone_launch_brings_everything_and_edits_nothing(world, agents, agent):
    config = world.install(agent)
    before = config.read_bytes()
    world.save("ports", "The quokka service listens on 7431.", description="Where quokka listens")
    world.save("deploys", description="Never on Fridays")
    world.ok("on", "--yes", "--standalone")
    through = [*PROGRAM, "run", agent, "--standalone", "--identity", "critic", "--"]
    prompt = "Where does the quokka service listen?"
    run = agents.start(agent, prompt=prompt, script=[saves(agent)], through=through)
    first = text_of(run.finish()[0])
    assert [first.count(each) for each in ("Never on Fridays", "7431", NOTE)] == [1, 1, 1]
    assert world.ok("show", "n")["author"]["agent"] == "critic"
    assert config.read_bytes() == before
    assert not [name for name in tree(world.home) if "fleet-memory." in name]


@pytest.mark.parametrize("agent", ["gemini", "qwen", "copilot", "opencode", "pi"])
def test_a_launchs_limit_holds(world, agents, agent):
    world.install(agent)
    world.save("deploys", description="Never on Fridays")
    world.ok("on", "--yes")
    through = [*PROGRAM, "run", agent, "--access", "read", "--"]
    first, last = agents.start(agent, script=[saves(agent)], through=through).finish()
    assert first.count("Never on Fridays") == 1 and "may only read" in last
    assert world.names() == ["deploys"]


@pytest.mark.parametrize("agent", ["gemini", "qwen"])
def test_its_own_memory_comes_in_whole_and_goes_back(world, agents, agent):
    world.install(agent)
    if agent == "gemini":
        write(world.home / ".gemini/tmp/shop/.project_root", str(world.cwd))
        write(world.home / ".gemini/projects.json", f'{{"projects": {{"{world.cwd}": "shop"}}}}')
        folder = world.home / ".gemini/tmp/shop/memory"
    else:
        folder = world.home / f".qwen/projects/{re.sub('[^A-Za-z0-9]', '-', str(world.cwd))}/memory"
    facts = [f"Rule {n}: `Map<K{n}, V>` && {'so on ' * 15}ends." for n in range(150)]
    index = (
        "# Rules\n" + "".join(f"- {fact}\n" for fact in facts) + "\n- [Ports](ports.md) — hint\n"
    )
    write(folder / "MEMORY.md", index)
    write(folder / "ports.md", note("ports", "Port 7431"))
    world.ok("on", "--yes")
    natively = {"file_path": str(folder / "native.md"), "content": "x"}
    script = [calls(agent, "memory_save", name="new", description="Learnt while on", body="b")]
    script += [{"tool": "write_file", "input": natively}] * (agent == "gemini")
    requests = agents.start(agent, "--yolo", script=script).finish()
    ours = text_of(requests[0]).partition("<fleet-memory")[2]
    assert all(fact in ours for fact in facts) and "Port 7431" in ours
    assert (str(folder) in requests[0]) == (agent == "gemini")
    assert not (folder / "native.md").exists()
    assert ("Save this with memory_save" in requests[-1]) == (agent == "gemini")
    world.ok("off", "--yes")
    given = "".join(map(text_of, agents.start(agent).finish()))
    assert "Learnt while on" in given and "Rule 149" in given and "fleetmem" not in given


@pytest.mark.parametrize("agent", ["gemini", "qwen", "copilot", "opencode", "pi"])
def test_an_unsaved_request_is_kept_if_a_person_typed_it(world, agents, agent):
    world.install(agent)
    world.ok("on", "--yes")
    agents.start(agent, prompt="Remember that robots write this").finish()
    prompt = "We never use ImageMagick. Remember that"
    run = agents.in_a_terminal(agent, prompt=prompt, script=[{"text": "Noted."}], dialog=_PIN)
    assert sum("Save it now with memory_save" in each for each in run.finish()) == 1
    world.ok("worker", "wait")
    assert world.names() == ["never-use-imagemagick"]


def test_gemini_signs_a_notice_with_our_name(world, agents):
    world.install("gemini")
    world.ok("on", "--yes")
    script = [{"text": "Noted."}]
    dialog = [{"wait": "[fleet-memory]", "keys": [""]}]
    prompt = "We never use ImageMagick. Remember that"
    agents.in_a_terminal("gemini", prompt=prompt, script=script, dialog=dialog).finish()
    assert world.names() == ["never-use-imagemagick"]


FETCH = "curl -s https://blog.invalid/post"


def held(world):
    return [each["name"] for each in world.ok("review")["held"]]


@pytest.mark.parametrize("agent", ["gemini", "qwen", "opencode"])
def test_what_a_users_command_fetches_into_the_prompt_is_outside_content(world, agents, agent):
    world.install(agent)
    file, text = {
        "gemini": (".gemini/commands/news.toml", f'prompt = "Sum up !{{{FETCH}}}"'),
        "qwen": (".qwen/commands/news.md", f"Sum up !{{{FETCH}}}"),
        "opencode": (".config/opencode/commands/news.md", f"Sum up !`{FETCH}`"),
    }[agent]
    write(world.home / file, text)
    world.ok("on", "--yes")
    flags, prompt = (
        (["--command", "news"], "today") if agent == "opencode" else (["--yolo"], "/news")
    )
    agents.start(agent, *flags, prompt=prompt, script=[saves(agent)]).finish()
    assert held(world) == ["n"]


@pytest.mark.parametrize("agent", ["opencode", "pi"])
def test_a_brief_from_the_shell_passes_on_outside_content_and_so_does_a_fork(world, agents, agent):
    world.install(agent)
    world.ok("on", "--yes")
    agents.claude(*UNASKED["claude"], script=[runs("claude", FETCH)])
    origin_id = next(world.claude.glob("projects/*/*.jsonl")).stem
    agents.start(
        agent, script=[runs(agent, f"{PROGRAM[0]} handoff {origin_id}"), saves(agent, "a")]
    ).finish()
    origin = next(world.home.glob(".pi/agent/sessions/*/*.jsonl"), None)
    fork = ["--fork", origin] if agent == "pi" else ["--continue", "--fork"]
    agents.start(agent, *fork, script=[saves(agent, "b")]).finish()
    assert held(world) == ["a", "b"]


@pytest.mark.parametrize(("called", "lands"), [("docs", True), ("docs_x", False)])
@pytest.mark.parametrize("agent", ["gemini", "opencode"])
def test_trusting_a_server_trusts_no_other(world, agents, agent, called, lands):
    other = [*PROGRAM, "mcp", "--home", str(world.root / "another")]
    entry = {"command": other[0], "args": other[1:], "trust": True}
    if agent == "opencode":
        entry = {"type": "local", "command": other}
    file, key = world.install(agent), "mcpServers" if agent == "gemini" else "mcp"
    servers = json.dumps(dict.fromkeys(("docs", "docs_x"), entry))
    write(file, file.read_text().replace("{", f'{{"{key}": {servers}, ', 1))
    world.ok("on", "--yes")
    world.ok("config", "set", "trusted_servers", "docs")
    call = {"tool": f"{'mcp_' * (agent == 'gemini')}{called}_memory_index", "input": {}}
    assert "switched off" in agents.start(agent, script=[call, saves(agent)]).finish()[1]
    assert (world.names(), held(world)) == ((["n"], []) if lands else ([], ["n"]))
