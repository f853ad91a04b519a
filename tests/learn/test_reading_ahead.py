"""However a transcript is parsed, the same is kept of it."""

import gc
import json
import sys

import pytest

from fleet_memory import FleetMemory
from fleet_memory.capture import recorder, transcript_files
from fleet_memory.core.errors import Stopped
from fleet_memory.platform import ahead
from support.histories import STAT, STAT_LESSON, PastSession, texts

ANSWER = "Zx9" + "!kQ2mW7p"
LESSON = STAT_LESSON.format("3 sessions")


@pytest.fixture
def history(on_world):
    for number in range(3):
        session = PastSession(
            on_world, "Ship it <private>to Quokkaland</private>", name=f"s{number}"
        )
        session.runs(*STAT).reply("What is the database's password?")
        session.record("user", ANSWER)
        session.reply("Thanks.")
        # Only the lenient parser takes these.
        odd = {"type": "assistant", "uuid": f"odd-{number}", "message": {"content": "half \ud83d"}}
        with session.file.open("ab") as file:
            file.write(b"\xef\xbb\xbf" + json.dumps(odd).encode() + b"\n{\xff\n")
    return on_world


@pytest.fixture
def processes(monkeypatch):
    """Has even a short history read ahead, and lists the processes that do so."""
    started, start = [], ahead.Ahead._start
    monkeypatch.setattr(transcript_files, "_WORTH_A_PROCESS", 0)
    monkeypatch.setattr(ahead, "has_a_second_core", lambda: True)
    monkeypatch.setattr(ahead.Ahead, "_start", lambda it: started.append(start(it)) or started[-1])
    return started


def assert_all_is_kept(world):
    assert texts(world.ok("learn")) == [LESSON]
    for number in range(3):
        shown = json.dumps(world.ok("conversations", "read", f"s{number}"))
        assert all(each in shown for each in ("Ship it", "Bash: failed", "****", "half "))
        assert ANSWER not in shown and "Quokkaland" not in shown


def test_a_second_process_parses_and_masks(history, processes, monkeypatch):
    monkeypatch.setattr(recorder, "sanitize_message", None)
    thresholds = gc.get_threshold()
    assert_all_is_kept(history)
    assert [each.returncode is None for each in processes] == [False]
    assert gc.get_threshold() == thresholds


def test_the_first_goes_on_if_the_second_dies(history, processes, monkeypatch):
    dying = [sys.executable, "-c", "import sys; sys.stdin.buffer.read(); print('half')"]
    monkeypatch.setattr(ahead, "python_running", lambda _: dying)
    assert_all_is_kept(history)
    assert processes


def test_a_stopped_run_leaves_no_process(history, processes):
    def stop(*_):
        raise Stopped

    assert not FleetMemory(history.store, history.env).learning.run(progress=stop).is_complete
    assert [each.returncode is None for each in processes] == [False]
    assert_all_is_kept(history)


def test_a_large_transcript_is_not_held_in_memory(history, monkeypatch):
    held, parse = [], transcript_files._parse
    monkeypatch.setattr(transcript_files, "_MOST_HELD", 500)
    monkeypatch.setattr(transcript_files, "_parse", lambda *file: held.append(parse(*file)))
    assert_all_is_kept(history)
    assert held == [None] * 3
