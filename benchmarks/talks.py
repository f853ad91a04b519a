"""Whether the right conversation is found: LoCoMo's sessions, written as transcripts."""

import json
import re
import subprocess
from datetime import datetime

from harness import FleetMemory, Subject

_PEER_SEARCH = """
import json, sys
from mempalace.searcher import search_memories
found = [search_memories(q, sys.argv[1], n_results=50)["results"] for q in json.load(sys.stdin)]
print(json.dumps([[hit["source_file"] for hit in each] for each in found]))
"""


def ours(talk, folder, tools):
    """The sessions that `memory_history` gives for each question, best first."""
    with FleetMemory(folder, tools) as fleet:
        fleet.run("config", "set", "conversation_days", 0)
        _write_transcripts(talk, fleet)
        fleet.run("conversations", "sync", "--yes")
        fleet.run("worker", "wait")
        with fleet.warm() as client:
            texts = (
                client.call("memory_history", action="search", query=q["text"])
                for q in talk["queries"]
            )
            return [re.findall(r"(?m)^- conversation session-(\w+)", text) for text in texts]


def mempalace(talk, folder, tools):
    peer = Subject(folder, tools)
    (folder / ".cache").symlink_to(tools / "peers/cache")
    programs, palace = tools / "peers/mempalace/bin", folder / "palace"
    how = {
        "env": peer.env | {"ANONYMIZED_TELEMETRY": "False"},
        "check": True,
        "capture_output": True,
        "text": True,
    }
    mine = [
        "--palace",
        palace,
        "mine",
        _write_transcripts(talk, peer),
        "--mode",
        "convos",
        "--direct",
    ]
    subprocess.run([programs / "mempalace", *mine], **how)
    questions = json.dumps([each["text"] for each in talk["queries"]])
    done = subprocess.run([programs / "python", "-c", _PEER_SEARCH, palace], input=questions, **how)
    return [
        re.findall(r"session-(\w+)", " ".join(files))
        for files in json.loads(done.stdout.splitlines()[-1])
    ]


def hits(talks, search, scratch, tools):
    ranks = []
    for number, talk in enumerate(talks):
        found = search(talk, scratch / f"{search.__name__}-{number}", tools)
        for query, sessions in zip(talk["queries"], found, strict=True):
            right = (
                at
                for at, each in enumerate(dict.fromkeys(sessions), 1)
                if each in query["relevant"]
            )
            ranks.append(next(right, float("inf")))
    return {f"hit@{most}": sum(rank <= most for rank in ranks) / len(ranks) for most in (1, 5)}


def _write_transcripts(talk, subject):
    """Write each session as Claude Code would, with the very first speaker as the user."""
    folder = subject.home / ".claude/projects/project"
    folder.mkdir(parents=True)
    user = next(iter(talk["sessions"].values()))["turns"][0]["speaker"]
    for key, session in talk["sessions"].items():
        at = datetime.strptime(session["date"], "%I:%M %p on %d %B, %Y").isoformat() + "Z"
        about = {
            "cwd": str(subject.project),
            "sessionId": f"session-{key}",
            "entrypoint": "cli",
            "timestamp": at,
        }
        lines = []
        for number, turn in enumerate(session["turns"]):
            role = "user" if turn["speaker"] == user else "assistant"
            message = {"role": role, "content": turn["text"]}
            lines.append(
                json.dumps(about | {"type": role, "uuid": f"{key}-{number}", "message": message})
            )
        (folder / f"session-{key}.jsonl").write_text("\n".join(lines) + "\n")
    return folder
