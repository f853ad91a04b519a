"""Whether the right memory is found: LoCoMo by search, coding notes by the pack."""

import json
from collections import defaultdict
from pathlib import Path

from harness import FleetMemory

CODING_NOTES = Path(__file__).with_name("coding_notes")


def locomo(task, make):
    """`make(name)` gives a server with an empty home. Each conversation is searched alone."""
    ranks = []
    for name, conversation in task.items():
        with make(name) as subject:
            subject.seed({memory["id"]: memory["text"] for memory in conversation["memories"]})
            with subject.warm() as client:
                for query in conversation["queries"]:
                    found = subject.names_in(subject.search(client, query["text"]))[:10]
                    right = (at for at, id_ in enumerate(found, 1) if id_ in query["relevant"])
                    ranks.append(next(right, float("inf")))
    return {
        "hit@5": sum(rank <= 5 for rank in ranks) / len(ranks),
        "MRR@10": sum(1 / rank for rank in ranks) / len(ranks),
        "questions": len(ranks),
    }


def packs(scratch, tools):
    """Through the prompt hook, each prompt in a session of its own."""
    outcomes = {"warm": defaultdict(list), "cold": defaultdict(list)}
    for file in sorted(CODING_NOTES.glob("*.json")):
        project = json.loads(file.read_text())
        with FleetMemory(scratch / file.stem, tools) as fleet:
            fleet.seed({note["name"]: _as_file(note) for note in project["notes"]})
            with fleet.warm():
                _ask_all(fleet, project["prompts"], outcomes["warm"])
            with fleet.without_worker():
                _ask_all(fleet, project["prompts"], outcomes["cold"])
    return {state: _summary(by_kind) for state, by_kind in outcomes.items()}


def _as_file(note):
    description = json.dumps(note["description"], ensure_ascii=False)
    return f"---\ndescription: {description}\ntype: {note['type']}\n---\n{note['body']}\n"


def _ask_all(fleet, prompts, by_kind):
    for prompt in prompts:
        pack = fleet.hook("UserPromptSubmit", prompt=prompt["text"])
        if prompt["relevant"]:
            by_kind["right", prompt["kind"]].append(
                any(f"\n## {name} [" in pack for name in prompt["relevant"])
            )
        else:
            by_kind["unasked", prompt["kind"]].append(bool(pack))


def _summary(by_kind):
    summary = {kind: f"{sum(each)}/{len(each)}" for (_, kind), each in by_kind.items()}
    for group in ("right", "unasked"):
        each = [one for (name, _), many in by_kind.items() if name == group for one in many]
        summary[group] = sum(each) / len(each)
    return summary
