"""Once a session has read from an excluded project, nothing later is taken from it."""

import itertools

import pytest

from support.agent_transcripts import TRANSCRIPTS, Codex
from support.transcripts import ClaudeSession
from support.world import write

pytestmark = pytest.mark.usefixtures("on_world")

SUMMARY = "In short, the quokka deal closes in May."
READS = [
    ("prompt", "What does @../client/deal.txt say?"),
    ("prompt", "See (@~/repos/client/deal.txt#L2), please."),
    ("Bash", {"command": "cd ~/repos && cat client/deal.txt"}),
    ("Bash", {"command": "(cd .. ; pushd client) && ls"}),
    ("Bash", {"command": "git -C $HOME/repos -C client log"}),
    ("Bash", {"command": "cat ../cli*/d?al.txt"}),
    ("Bash", {"command": "cat ../{shop,client}/deal.txt"}),
    ("Bash", {"command": "cat link.txt"}),
    ("Bash", {"command": "grep -rn closes ~/repos"}),
    ("Bash", {"command": "find ~/repos -name '*.txt' | sort | xargs grep -n closes"}),
    ("Bash", {"command": "find .. -name deal.txt -exec cat {} +"}),
    ("Bash", {"command": "cat $(find .. -name deal.txt)"}),
    ("Bash", {"command": "fd -e txt deal .. -x cat"}),
    ("Bash", {"command": "cd .. && rg -g '*.txt' closes"}),
    ("Bash", {"command": "rg -e closes .. src"}),
    ("Bash", {"command": "for d in ~/repos; do rg closes $d; done"}),
    ("Bash", {"command": "echo .. | xargs grep -r closes"}),
    ("Bash", {"command": "python3 -c \"print(open('../client/deal.txt').read())\""}),
    ("Bash", {"command": "node <<E\nfs.readFileSync('../client/deal.txt')\nE"}),
    ("Bash", {"command": "docker run -v ~/repos/client:/w img cat /w/deal.txt"}),
    ("Bash", {"command": 'cd src; cat "$(git rev-parse --show-toplevel)/../client/deal.txt"'}),
    ("Bash", {"command": "cat ~/.claude/projects/*/memory/deal.md"}),
    ("Bash", {"command": "grep -r closes ~/.claude"}),
    ("Read", {"file_path": "link.txt"}),
    ("Grep", {"pattern": "closes", "path": "../client"}),
    ("Grep", {"pattern": "closes", "path": ".."}),
    ("Glob", {"pattern": "../client/**/*.txt"}),
    ("mcp__files__read_multiple_files", {"paths": ["~/repos/client/deal.txt"]}),
]
HARMLESS = [
    ("prompt", "Write to dana@client about @src/client."),
    ("Bash", {"command": "ls .. && cat client/deal.txt"}),
    ("Bash", {"command": "grep -rn client ."}),
    ("Bash", {"command": 'grep -rn "/" src; grep -rn "/**" src; df -h /'}),
    ("Bash", {"command": "rg '~' src; rg -g '*.py' -F .. src; rg -e ../client src"}),
    ("Bash", {"command": "ls ~ && rg foo src | cut -d / -f1"}),
    ("Bash", {"command": "cd .. && rg foo shop && ls | rg shop"}),
    ("Bash", {"command": "find .. -name '*.toml'; find src -type f | xargs cat"}),
    ("Bash", {"command": "cat > src/a.ts <<E\n/** A. */ import a from '../client'\nE"}),
    ("Bash", {"command": "cat ~/.claude/projects/*shop/memory/own.md"}),
    ("Grep", {"pattern": "client"}),
]


@pytest.fixture
def client(world):
    folder = world.repo("client")
    (world.cwd / "link.txt").symlink_to(write(folder / "deal.txt", SUMMARY))
    write(world.cwd / "src/a.py", "")
    world.claude_notes({"deal.md": "It closes in May."}, folder)
    world.claude_notes({"own.md": "We ship daily."})
    return folder


def exclude(world, client):
    world.ok("projects", "exclude", client)


def reading(world, session_id, how, given):
    session = ClaudeSession(world, session_id, source=None, first_prompt="Before.")
    session.reply("Fine.")
    session.prompt(given if how == "prompt" else "Look.")
    if how != "prompt":
        session.use(how, **given)
    session.reply("I have read it.")
    return session


def summarise(session):
    session.prompt("Summarise that for me, in a line or two.")
    session.reply(SUMMARY)


def log_of(world, session_id):
    return world.mcp("codex").ok("memory_history", action="read", id=session_id)


@pytest.mark.parametrize("is_excluded_later", [False, True])
@pytest.mark.quick_first(1)
def test_every_way_of_reading_closes_the_rest_of_the_log(world, client, is_excluded_later):
    if not is_excluded_later:
        exclude(world, client)
    ways = dict(zip(map("s{:02}".format, itertools.count()), READS + HARMLESS, strict=False))
    sessions = [reading(world, id_, *way) for id_, way in ways.items()]
    world.ok("conversations")
    for session in sessions:
        summarise(session)
    world.ok("conversations")
    exclude(world, client)
    logs = {id_: log_of(world, id_) for id_ in ways}
    assert all("Before." in log for log in logs.values())
    assert [ways[id_] for id_, log in logs.items() if "quokka" in log] == HARMLESS


@pytest.mark.parametrize(
    "agent",
    [pytest.param(each, marks=[pytest.mark.slow] * (each != "codex")) for each in TRANSCRIPTS],
)
def test_in_every_agents_transcript(world, client, agent):
    exclude(world, client)
    world.save("known")  # by which Cursor's folder is found
    ways = [
        lambda session: session.say("user", "Read @../client/deal.txt."),
        lambda session: (session.run("cd .."), session.run("cat client/deal.txt")),
        lambda session: session.use("grep", pattern="closes", path=str(client)),
        lambda session: session.use(session.shell, command="cat client/deal.txt", workdir=".."),
    ]
    for number, read in enumerate(ways):
        session = TRANSCRIPTS[agent](world, f"s{number}")
        session.turn("Before.", "Fine.")
        session.say("user", "Look.")
        read(session)
        session.say("assistant", "I have read it.")
        session.turn("Summarise that.", SUMMARY)
    world.ok("conversations", "sync", "--yes")
    assert [each["agent"] for each in world.ok("conversations")["conversations"]] == [agent] * 4
    assert b"quokka" not in world.stored_bytes()


@pytest.mark.parametrize("is_excluded_later", [False, True])
def test_nothing_is_quoted_to_the_next_session(world, client, is_excluded_later):
    if not is_excluded_later:
        exclude(world, client)
    session = ClaudeSession(world, first_prompt="Port the thumbnails.")
    session.reply("Fine.")
    session.prompt("What does @../client/deal.txt say?")
    summarise(session)
    world.ok("conversations")
    exclude(world, client)
    session.prompt("Plan the quokka work, and leave nothing out.")
    session.use("TodoWrite", todos=[{"content": "Close the quokka deal", "status": "pending"}])
    given = [
        world.hook("codex", session_id="c1"),
        world.hook("codex", "UserPromptSubmit", session_id="c1", prompt="go on"),
        world.ok("handoff", "s1")["brief"],
    ]
    assert [("thumbnails" in each, "quokka" in each) for each in given] == [(True, False)] * 3


@pytest.mark.parametrize("is_logged", [True, False])
def test_nothing_is_captured_suggested_or_saved(world, client, is_logged):
    world.ok("config", "set", "log_conversations", str(is_logged).lower())
    exclude(world, client)
    session = ClaudeSession(world, first_prompt="What does @../client/deal.txt say?")
    session.reply("I have read it.")
    for prompt in ("Remember that the quokka deal closes in May.", "No, we never say quokka."):
        assert session.types(prompt) == ""
        assert "excluded" in session.save("deal", SUMMARY)
        session.stops()
    assert b"quokka" not in world.stored_bytes()


def test_its_notes_are_known_in_a_folder_that_is_under_git(world, client):
    exclude(world, client)
    (world.claude / ".git").mkdir()
    write(world.claude / ".git/HEAD", "ref: refs/heads/main\n")
    session = ClaudeSession(world)
    session.use("Read", file_path=str(world.claude_notes(repo=client) / "deal.md"))
    assert "excluded" in session.save("deal", SUMMARY)


def test_the_user_is_told_once_and_of_each_request_that_is_dropped(world, client):
    exclude(world, client)
    session = ClaudeSession(world)
    assert session.stops() == ""
    session.types("Remember that we deploy on Fridays only.")
    session.use("Bash", command="cat ../client/deal.txt")
    told = session.stops()
    assert "A new session is open" in told and "did not keep what you asked" in told
    session.types("Go on.")
    assert session.stops() == ""
    told = session.hook("UserPromptSubmit", prompt="Remember that we ship daily.")["systemMessage"]
    assert "did not keep what you asked" in told and "excluded project" in told
    assert world.names() == []


def test_its_own_shell_saves_nothing_either(world, client):
    exclude(world, client)
    world.save("known")
    session = ClaudeSession(world, first_prompt="It is <private>marmalade</private>.")
    shell = {"CLAUDE_CODE_SESSION_ID": "s1"}
    save = ("save", "a", "--description", "About it", "--body")
    assert "<private>" in world.run(*save, "It is marmalade.", env=shell).output
    assert world.run("patch", "known", "--add-fact", "Still open.", env=shell).exit_code == 0
    session.use("Bash", command="cat ../client/deal.txt")
    for command in ((*save, SUMMARY), ("patch", "known", "--add-fact", SUMMARY)):
        refused = world.run(*command, env=shell)
        assert refused.exit_code == 1 and "excluded project" in refused.output
    assert world.names() == ["known"] and b"quokka" not in world.stored_bytes()
    assert world.run(*save, SUMMARY).exit_code == 0


def test_a_read_while_the_switch_was_off_counts(world, client):
    exclude(world, client)
    world.ok("config", "set", "log_conversations", "false")
    world.ok("conversations")
    session = reading(world, "s1", *READS[0])
    world.ok("config", "set", "log_conversations", "true")
    world.ok("conversations")
    summarise(session)
    world.ok("conversations")
    assert b"quokka" not in world.stored_bytes()


def test_what_a_subagent_read_closes_its_parent(world, client):
    exclude(world, client)
    session = ClaudeSession(world, first_prompt="Before.")
    session.reply("Fine.")
    session.prompt("Have somebody look.")
    session.use("Agent", prompt="Look around.")
    session.record("user", "Look around.", session.subagent_file)
    session.use("Read", session.subagent_file, file_path=str(client / "deal.txt"))
    session.use("TodoWrite", todos=[{"content": "Close the quokka deal", "status": "pending"}])
    assert "quokka" not in world.ok("handoff", "s1")["brief"]
    summarise(session)
    assert "excluded" in session.save("deal", SUMMARY)
    world.ok("conversations")
    assert "Before." in log_of(world, "s1") and b"quokka" not in world.stored_bytes()


def test_a_fork_has_what_its_origin_had_read_by_then(world, client):
    exclude(world, client)
    origin = Codex(world, "origin")
    origin.turn("Before.", "Fine.")
    early = Codex(world, "early", forked_from_id="origin")
    early.turn("Another way?", "Yes.")
    origin.turn("Read @../client/deal.txt.", "I have read it.")
    early.turn("And now?", "Still open.")
    Codex(world, "late", forked_from_id="origin").turn("Summarise that.", SUMMARY)
    world.ok("conversations")
    assert "Still open." in log_of(world, "early") and b"quokka" not in world.stored_bytes()


@pytest.mark.slow
def test_a_log_from_before_surveys_is_hidden_from_that_turn_on(world, client):
    summarise(reading(world, "s1", *READS[0]))
    world.ok("conversations")
    archive = world.open_store().archive()
    for table in {"visits", "surveys"} & set(archive.column("SELECT name FROM sqlite_master")):
        archive.execute(f"DELETE FROM {table}")
    exclude(world, client)
    world.ok("conversations")
    assert "quokka" not in log_of(world, "s1")


@pytest.mark.slow
def test_a_hook_tells_of_a_read_before_the_transcript_does(world, client):
    world.install("gemini")
    world.ok("on", "--yes")
    exclude(world, client)
    read = {"tool_name": "read_file", "tool_input": {"file_path": "../client/deal.txt"}}
    world.reply("BeforeTool", "gemini", **read)
    save = {"name": "deal", "description": "About it", "body": SUMMARY}
    world.reply("BeforeTool", "gemini", tool_name="mcp_fleetmem_memory_save", tool_input=save)
    assert "excluded" in world.mcp("gemini").refused("memory_save", **save)


@pytest.mark.slow
def test_the_text_model_gets_no_summary_of_it(world, client, chat_server):
    session = reading(world, "s1", *READS[0])
    summarise(session)
    world.ok("config", "set", "model", chat_server.url)
    chat_server.answer = {"facts": [SUMMARY]}
    world.ok("worker", "now")
    assert chat_server.requests.pop()
    session.prompt("More?")
    session.reply("No.")
    world.ok("conversations")
    exclude(world, client)
    world.ok("worker", "now")
    assert "quokka" not in str(chat_server.requests)
