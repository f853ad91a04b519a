"""Every way of reading, against every restriction.

One project holds a memory, a conversation and a document, each with a word of its own. A reader
returns all the text that it gets, and the table says which of the three it may then hold.
"""

import contextlib
import json
import re

import httpx
import pytest

from fleet_memory import FleetMemory, FleetMemoryError
from support.devices import bare_remote, history_of
from support.served import serving
from support.transcripts import ClaudeSession
from support.world import tree

QUERY = "walrus ledger balance"
HOST = "https://example.invalid/acme"
WORDS = {"m": "marzipan", "c": "cardamom", "d": "damson"}


class Scene:
    """Where the readers work, and the launch that the agent's readers run under."""

    def __init__(self, world):
        self.world, self.cwd, self.launch = world, world.cwd, {}
        self.fleet = FleetMemory(world.store, world.env)

    @property
    def is_excluded(self):
        listed = self.world.ok("projects")["projects"]
        return any(each["excluded"] and str(self.cwd) in each["working_copies"] for each in listed)

    def set(self, key, value):
        self.world.ok("config", "set", key, value, "--yes")

    def save(self, *args):
        about = f"The {QUERY} is kept in marzipan"
        return self.world.save(
            "ledger", f"{about}, under lock, every night.", *args, description=about
        )


def unrestricted(scene):
    scene.save()


def limited_to_another_agent(scene):
    scene.world.ok("limit", scene.save()["name"], "codex")


def limited_to_another_identity(scene):
    scene.world.ok("limit", scene.save()["name"], "auditor", "--yes")
    scene.launch = {"identity": "reviewer"}


def in_another_project(scene):
    scene.save()
    scene.cwd = scene.world.repo("other", f"{HOST}/other")
    scene.world.save("other", cwd=scene.cwd)


def in_another_thread(scene):
    scene.save("--scope", "thread", "--thread", "t1")


def in_the_trash(scene):
    scene.world.ok("forget", scene.save()["name"])


def in_an_excluded_project(scene):
    scene.save()
    scene.world.ok("projects", "exclude")


def of_a_team_bound_to_another_agent(scene):
    remote = bare_remote(scene.world, "team.git")
    scene.world.ok("teams", "join", "platform", "--remote", remote, "--as", "Dev")
    scene.world.ok("teams", "bind", "platform", "--agent", "codex")
    scene.save("--scope", "team")


def agent_without_access(scene):
    scene.save()
    scene.set("agents.claude.access", "none")


def agent_denied_the_scope(scene):
    scene.save()
    scene.set("agents.claude.deny", "read:project")


def agent_denied_under_an_identity(scene):
    agent_denied_the_scope(scene)
    scene.set("agents.reviewer.access", "write")
    scene.launch = {"identity": "reviewer"}


def agent_denied_history(scene):
    scene.save()
    scene.set("agents.claude.deny", "history")


def identity_denied_the_scope(scene):
    scene.save()
    scene.set("agents.reviewer.deny", "read:project")
    scene.launch = {"identity": "reviewer"}


def launch_without_access(scene):
    scene.save()
    scene.launch = {"access": "none"}


def launch_denied_the_scope(scene):
    scene.save()
    scene.launch = {"deny": ["read:project"]}


# Who reads: a session of Claude Code, a write-back to it, an agent elsewhere with a token, the text
# model, the owner in that folder, the owner's console, the owner's bundle, and the owner's remote.
KINDS = ("session", "write-back", "token", "model", "owner", "console", "bundle", "remote")
# fmt: off
TABLE = {
    unrestricted:                     ("mcd", "m", "mcd", "mcd", "mcd", "mcd", "mcd", "m"),
    limited_to_another_agent:         ("cd",  "",  "cd",  "cd",  "mcd", "mcd", "mcd", "m"),
    limited_to_another_identity:      ("cd",  "",  "cd",  "cd",  "mcd", "mcd", "mcd", "m"),
    in_another_project:               ("",    "m", "",    "",    "",    "mcd", "mcd", "m"),
    in_another_thread:                ("cd",  "",  "cd",  "cd",  "cd",  "mcd", "mcd", "m"),
    in_the_trash:                     ("cd",  "",  "cd",  "cd",  "cd",  "cd",  "cd",  ""),
    in_an_excluded_project:           ("",    "m", "",    "",    "mcd", "mcd", "mcd", ""),
    of_a_team_bound_to_another_agent: ("cd",  "",  "cd",  "cd",  "mcd", "mcd", "mcd", ""),
    agent_without_access:             ("",    "",  "mcd", "mcd", "mcd", "mcd", "mcd", "m"),
    agent_denied_the_scope:           ("",    "",  "mcd", "mcd", "mcd", "mcd", "mcd", "m"),
    agent_denied_under_an_identity:   ("",    "",  "mcd", "mcd", "mcd", "mcd", "mcd", "m"),
    agent_denied_history:             ("md",  "m", "mcd", "mcd", "mcd", "mcd", "mcd", "m"),
    identity_denied_the_scope:        ("",    "m", "mcd", "mcd", "mcd", "mcd", "mcd", "m"),
    launch_without_access:            ("",    "m", "mcd", "mcd", "mcd", "mcd", "mcd", "m"),
    launch_denied_the_scope:          ("",    "m", "mcd", "mcd", "mcd", "mcd", "mcd", "m"),
}
# fmt: on


def tool_calls(**where):
    """Each with what it can give at all."""
    yield "m", "memory_search", {"query": QUERY, **where}
    yield "m", "memory_read", {"name": "ledger", **where}
    yield "m", "memory_index", where
    yield "c", "memory_history", {"action": "search", "query": QUERY, **where}
    yield "c", "memory_history", {"action": "search", "file": "books.py", **where}
    yield "c", "memory_search", {"query": QUERY, "among": "conversations", **where}
    yield "d", "memory_search", {"query": QUERY, "among": "documents", **where}


def library_calls(fleet, cwd):
    for gives, call, *args in (
        ("m", fleet.read, "ledger"),
        ("m", fleet.memories),
        ("m", fleet.search, QUERY),
        ("m", fleet.pack, QUERY),
        ("c", fleet.conversations.search, QUERY),
        ("c", fleet.conversations.read, "told"),
        ("d", fleet.documents.search, QUERY),
    ):
        text = ""
        with contextlib.suppress(FleetMemoryError):
            text = repr(call(*args, project=cwd))
        yield call.__qualname__, gives, text


def session(scene):
    world, launch = scene.world, scene.fleet.launch("claude", scene.cwd, **scene.launch)
    server = world.mcp(cwd=scene.cwd, env=launch.env)
    for gives, tool, arguments in tool_calls():
        yield tool, gives, server.call(tool, **arguments)[1]
    for event in ("SessionStart", "SubagentStart", "UserPromptSubmit"):
        about = {"session_id": event, "cwd": str(scene.cwd), "prompt": QUERY}
        yield event, "m", world.hook(event=event, env=launch.env, **about)
    yield from library_calls(scene.fleet.as_agent("claude", session=launch.session), scene.cwd)


def write_back(scene):
    scene.world.run("export", "claude", "--yes")
    yield "export claude", "m", repr(tree(scene.world.claude_notes()))


def over_http(scene):
    scene.set("outside_access", "read")
    token = scene.fleet.tokens.create("far", conversations=True)
    with serving(scene.world) as served, httpx.Client(follow_redirects=True) as browser:
        for gives, tool, arguments in tool_calls(project=f"{HOST}/{scene.cwd.name}"):
            yield "token", tool, gives, served.call(token, tool, **arguments)[1]
        home = browser.get(f"{served.url}/sign-in", params=scene.world.ok("tokens", "sign-in")).url
        for gives, page in (("m", "memories"), ("c", "sessions"), ("d", "documents")):
            found = browser.get(home.join(page), params={"q": QUERY}).raise_for_status()
            yield "console", page, gives, found.text


def model(scene, chat_server):
    scene.set("model", chat_server.url)
    chat_server.answer = {"answer": "So it is [1]."}
    scene.world.run("ask", QUERY, cwd=scene.cwd)
    yield "ask", "mcd", json.dumps(chat_server.requests)
    chat_server.requests.clear()
    chat_server.answer = {"findings": [], "cues": {}}
    scene.world.run("learn", "--model", chat_server.url, cwd=scene.cwd)
    yield "learn", "m", json.dumps(chat_server.requests)


def owner(scene):
    for gives, *command in (
        ("m", "list"),
        ("m", "show", "ledger"),
        ("m", "search", QUERY),
        ("c", "conversations", "search", QUERY),
        ("c", "conversations", "search", "--file", "books.py"),
        ("d", "documents", "search", QUERY),
    ):
        yield command[0], gives, scene.world.run(*command, cwd=scene.cwd).output
    calls = library_calls(scene.fleet, scene.cwd)
    # By its id, the owner reads a conversation from anywhere.
    for name, gives, text in (each for each in calls if each[0] != "ConversationsGroup.read"):
        if name == "FleetMemory.pack" and scene.is_excluded:  # a pack is made for a model
            assert not re.search(WORDS["m"], text)
        else:
            yield name, gives, text


def bundle(scene):
    (scene.world.claude / "projects/shop/told.jsonl").unlink()  # else it has another copy
    scene.world.ok("export", "bundle", scene.world.root / "all.jsonl", "--yes")
    yield "export bundle", "mcd", (scene.world.root / "all.jsonl").read_text()


def remote(scene):
    own = bare_remote(scene.world)
    scene.world.ok("sync", "--remote", own)
    yield "sync", "mcd", history_of(scene.world, own).decode(errors="replace")


@pytest.mark.parametrize("restrict", TABLE, ids=lambda each: each.__name__)
@pytest.mark.quick_first(3)
def test_each_reader_gets_what_the_table_says(on_world, chat_server, monkeypatch, restrict):
    scene = Scene(on_world)
    on_world.git(on_world.cwd, "remote", "add", "origin", f"{HOST}/shop")
    told = ClaudeSession(on_world, "told", first_prompt="Walrus, cardamom, balance or ledger?")
    told.use("Write", file_path=str(on_world.cwd / "books.py"))
    told.reply("The second.")
    told.end()
    on_world.ok("worker", "wait")
    on_world.ok("documents", "add", "--text", f"A {QUERY} needs damson.")
    restrict(scene)
    readers = {
        "session": session(scene),
        "write-back": write_back(scene),
        "model": model(scene, chat_server),
        "owner": owner(scene),
        "remote": remote(scene),
    }
    results = [(kind, *each) for kind, reader in readers.items() for each in reader]
    results += [*over_http(scene), *(("bundle", *each) for each in bundle(scene))]
    allowed = dict(zip(KINDS, TABLE[restrict], strict=True))
    assert {kind for kind, *_ in results} == set(KINDS)
    wrong = []
    for kind, name, gives, text in results:
        got = {letter for letter, word in WORDS.items() if re.search(word, text)}
        if not set(gives) & set(allowed[kind]) <= got <= set(allowed[kind]):
            wrong.append(f"{kind}, {name} ({gives}): {''.join(sorted(got)) or 'nothing'}")
    assert not wrong, "; ".join(wrong)
