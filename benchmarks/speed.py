"""Times and memory, each beside what it is compared with in the same run."""

import contextlib
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from functools import partial

from harness import milliseconds, resident_mb

SEARCHES, SAVES, STARTS, HOOKS = 100, 100, 15, 40
TURN = 20
SETTLE = 0.3
"""Seconds for the other server's threads to go quiet."""


class Corpus:
    """The task's facts, repeated with a number to make up any size, and its questions."""

    def __init__(self, task):
        self._facts = [memory["text"] for each in task.values() for memory in each["memories"]]
        questions = [query["text"] for each in task.values() for query in each["queries"]]
        self.questions = questions[:: len(questions) // SEARCHES][:SEARCHES]

    def notes(self, count, first=0):
        numbers = range(first, first + count)
        return {f"m{n}": f"{self._facts[n % len(self._facts)]} ({n})" for n in numbers}


def start_up(subjects):
    """In turns, so that a busy moment falls on all alike."""
    times = {name: [] for name in subjects}
    memory = {}
    for _ in range(STARTS):
        for name, subject in subjects.items():
            with subject.connect() as client:
                times[name].append(client.start_ms)
                size = len(json.dumps(client.tools, separators=(",", ":")).encode())
                subject.search_once(client)
                memory[name] = {"rss_mb": resident_mb(client.process.pid), "tool_bytes": size}
                memory[name]["tools"] = len(client.tools)
    return {name: {"start_ms": statistics.median(times[name])} | memory[name] for name in subjects}


def calls(subjects, corpus, size, saving):
    """In turns, since the machine's speed drifts. `saving` names those that save."""
    times = {name: defaultdict(list) for name in subjects}
    with contextlib.ExitStack() as stack:
        clients = {name: stack.enter_context(each.warm()) for name, each in subjects.items()}
        for first in range(0, SEARCHES, TURN):
            for name, subject in subjects.items():
                time.sleep(SETTLE)
                for question in corpus.questions[first : first + TURN]:
                    search = partial(subject.search, clients[name], question)
                    times[name]["search_ms"].append(milliseconds(search))
        for first in range(0, SAVES, TURN):
            for name in saving:
                time.sleep(SETTLE)
                for note in corpus.notes(TURN, size + first).items():
                    save = partial(subjects[name].save, clients[name], *note)
                    times[name]["save_ms"].append(milliseconds(save))
    return {name: _medians(each) for name, each in times.items()}


def _medians(times):
    return {name: statistics.median(each) for name, each in times.items()}


def hooks(fleet, corpus):
    bare = partial(subprocess.run, [sys.executable, "-c", "pass"], env=fleet.env, check=True)
    times = {"python_ms": [], "start_hook_ms": [], "prompt_hook_ms": [], "tool_hook_ms": []}
    idle = partial(fleet.hook, "PreToolUse", tool_name="Bash", tool_input={"command": "git status"})
    with fleet.warm():
        for question in corpus.questions[:HOOKS]:
            times["python_ms"].append(milliseconds(bare))
            times["start_hook_ms"].append(milliseconds(partial(fleet.hook, "SessionStart")))
            prompt = partial(fleet.hook, "UserPromptSubmit", prompt=question)
            times["prompt_hook_ms"].append(milliseconds(prompt))
            times["tool_hook_ms"].append(milliseconds(idle))
        packs = (fleet.hook("UserPromptSubmit", prompt=each) for each in corpus.questions)
        if idle() or not (fleet.hook("SessionStart") and any(packs)):
            raise RuntimeError("the hooks gave the wrong thing, so their times mean nothing")
        peak = resident_mb(fleet.worker_pid, "VmHWM")
    return _medians(times) | {"worker_mb": peak}


def reindex_seconds(fleet):
    """From no index at all to every memory embedded."""
    fleet.run("worker", "stop")
    for file in fleet.store.glob("index.db*"):
        file.unlink()
    return milliseconds(partial(fleet.run, "worker", "wait")) / 1000


def import_seconds(fleet, notes):
    """Every tenth note has a typed link. The last one must be found by its words at once."""
    names = list(notes)
    linked = {name: f"{notes[name]}\n- follows [[{names[1]}]]" for name in names[::10]}
    folder = fleet.write_notes(notes | linked | {"zz": "The quokka comes last."})
    with fleet.without_worker():
        seconds = milliseconds(partial(fleet.run, "import", "markdown", folder)) / 1000
        fleet.run("config", "set", "embedding_model", "")
        found = fleet.run("search", "quokka")
    if not (found["complete"] and [each["name"] for each in found["results"]] == ["zz"]):
        raise RuntimeError(f"the last note was not searchable: {found}")
    return seconds
