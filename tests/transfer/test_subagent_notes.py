"""The notes that Claude Code's subagents keep for themselves."""

import pytest

from support.credentials import fake_token
from support.transcripts import ClaudeSession
from support.world import kinds, messages, note, tree, write


def define(world, name, more="memory: project\ntools: Read"):
    write(world.cwd / f".claude/agents/{name}.md", f"---\nname: {name}\n{more}\n---\nWork.\n")
    return world.cwd / ".claude/agent-memory" / name


def start(world, kind):
    return world.start_text("SubagentStart", agent_type=kind, agent_id=kind)


@pytest.fixture
def reviewer(world):
    folder = define(world, "reviewer")
    write(folder / "patterns.md", note("patterns", "The reviewer's patterns", "Zeppelin locks."))
    write(define(world, "tester") / "patterns.md", note("patterns", "The tester's patterns"))
    world.claude_notes({"patterns.md": note("patterns", "Everyone's patterns")})
    world.install_codex()
    assert "conflict" not in kinds(world.ok("on", "--yes"))
    return folder


def report(world, text, *uses):
    session = ClaudeSession(world)
    for tool in uses:
        session.use(tool, session.subagent_file)
    session.record("assistant", [{"type": "text", "text": text}], session.subagent_file)
    about = {"agent_type": "reviewer", "agent_id": str(hash(text))}
    return world.notice("SubagentStop", last_assistant_message=text, **about)


def test_each_gets_its_own_and_nobody_else_does(world, reviewer):
    assert world.names() == ["patterns", "reviewer/patterns", "tester/patterns"]
    text = start(world, "reviewer")
    assert "reviewer's patterns" in text and "Everyone's" in text and "tester's" not in text
    asked = {"event": "UserPromptSubmit", "prompt": "the reviewer's patterns for zeppelin locks"}
    for text in (world.start_text(), start(world, "Explore"), world.hook(**asked)):
        assert "reviewer's" not in text
    assert "reviewer/patterns" not in world.mcp("codex").ok("memory_search", query="zeppelin")
    assert "Zeppelin" in world.mcp().ok("memory_read", name="reviewer/patterns")


def test_off_leaves_untouched_folders_as_they_were(world, reviewer):
    folders = (world.cwd, world.claude_notes())
    before = list(map(tree, folders))
    world.ok("off", "--yes")
    assert list(map(tree, folders)) == before


def test_a_report_adds_to_a_note_or_replaces_it(world, reviewer):
    assert report(world, '<remember name="patterns">And queues.</remember>') == ""
    assert world.ok("show", "reviewer/patterns")["body"] == "Zeppelin locks.\nAnd queues."
    assert world.notice() == 'fleet-memory saved "reviewer/patterns".'
    report(world, '<remember name="reviewer/patterns" replace="true">Only this.</remember>')
    world.ok("off", "--yes")
    written = (reviewer / "patterns.md").read_text()
    assert "name: patterns\n" in written and written.endswith("\nOnly this.\n")


def test_a_report_passes_the_same_gate_as_a_save(world, reviewer):
    block = '<remember name="{}">{}</remember>'.format
    report(world, f"```\n{block('quoted', 'x')}\n```\nOr `{block('spanned', 'x')}`")
    assert "holds a credential" in report(world, block("key", fake_token()))
    report(world, block("fetched", "From the web."), "WebSearch")
    assert [each["name"] for each in world.ok("review")["held"]] == ["reviewer/fetched"]
    world.ok("config", "set", "read_only", "subagent")
    assert "may only read" in report(world, block("limited", "x"))
    assert len(world.names()) == 3


def test_a_worktrees_copy_is_passed_over_and_its_own_version_is_listed(world, reviewer):
    world.git(world.cwd, "add", ".")
    side = world.worktree(world.cwd)
    assert "version" not in messages(world.ok("on", "--yes", cwd=side)).replace(str(side), "")
    write(side / ".claude/agent-memory/reviewer/patterns.md", note("patterns", "Other"))
    assert "worktree's version" in messages(world.ok("on", "--yes", cwd=side))
    assert len(world.names()) == 3


def test_notes_for_a_subagent_that_is_gone_are_listed_at_off(world):
    world.install_claude()
    define(world, "reviewer")
    world.ok("on", "--yes")
    report(world, '<remember name="n">Text.</remember>')
    (world.cwd / ".claude/agents/reviewer.md").unlink()
    assert "their subagent has no folder" in messages(world.ok("off", "--yes"))
    assert not world.claude_notes().exists()


def test_notes_that_a_pull_brings_reach_the_subagent_at_its_next_start(world, reviewer):
    start(world, "reviewer")
    write(reviewer / "MEMORY.md", "- A teammate's rule\n")
    assert "A teammate's rule" in world.start_text("SubagentStart", agent_type="reviewer")
    assert kinds(world.ok("status")) == []
