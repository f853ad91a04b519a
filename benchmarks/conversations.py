"""Indexing Claude Code transcripts of an ordinary shape: most of their bytes are tool results."""

import contextlib
import json
import sqlite3
import subprocess
import time

from harness import PROGRAM, resident_mb

TURNS = 30
RESULT_BYTES = 8_000


def indexing(fleet, corpus, count):
    """The seconds and peak memory of a worker that finds this many new conversations."""
    fleet.run("config", "set", "embedding_model", "")
    fleet.run("worker", "stop")
    folder = fleet.home / ".claude/projects/project"
    folder.mkdir(parents=True)
    for number in range(count):
        facts = list(corpus.notes(TURNS * 4, number * TURNS * 4).values())
        records = (
            each for turn in range(TURNS) for each in _turn(f"{number}-{turn}", facts[turn::TURNS])
        )
        about = {"cwd": str(fleet.project), "sessionId": f"s{number}", "entrypoint": "cli"}
        (folder / f"s{number}.jsonl").write_text(
            "".join(f"{json.dumps(r | about)}\n" for r in records)
        )
    started = time.time()
    peak_mb = _peak_mb(subprocess.Popen([PROGRAM, "worker", "run"], env=fleet.env))
    with contextlib.closing(sqlite3.connect(fleet.store / "state.db")) as state:
        (saved,) = state.execute("SELECT value FROM meta WHERE key = 'recent_work'").fetchone()
    finished, outcome, *_ = json.loads(saved)["conversations"]
    found = fleet.run("conversations", "search", str(count * TURNS * 4 - 1))["results"]
    if [each["key"] for each in found] != [f"s{count - 1}"]:
        raise RuntimeError(f"the last conversation was not indexed: {outcome}")
    return {"seconds": finished - started, "peak_mb": peak_mb}


def _peak_mb(process):
    """Read while it runs: a child's ru_maxrss is never below its parent's."""
    peak = resident_mb(process.pid, "VmHWM")
    while process.poll() is None:
        with contextlib.suppress(IndexError):  # it has just ended
            peak = resident_mb(process.pid, "VmHWM")
        time.sleep(0.05)
    return peak


def _turn(key, facts):
    call = {"type": "tool_use", "id": key, "name": "Bash", "input": {"command": "make test"}}
    result = {"type": "tool_result", "tool_use_id": key, "content": "ok\n" * (RESULT_BYTES // 3)}
    parts = (
        ("user", facts[0]),
        ("assistant", [call]),
        ("user", [result]),
        ("assistant", " ".join(facts[1:])),
    )
    for position, (role, content) in enumerate(parts):
        yield {"type": role, "uuid": f"{key}-{position}", "message": {"content": content}}
