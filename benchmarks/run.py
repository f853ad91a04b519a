"""Measures fleet-memory beside its peers, and prints the table of docs/performance.md."""

import argparse
import functools
import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import commands
import console
import conversations
import quality
import speed
import sync
import talks
import team_server
from harness import FleetMemory, MemoryService, ServerMemory

PARTS = (
    "speed",
    "recall",
    "pack",
    "scale",
    "peer-recall",
    "imports",
    "conversations",
    "sync",
    "server",
    "runner",
    "console",
    "commands",
    "talks",
    "peer-talks",
)


class Run:
    def __init__(self, task, scratch, tools, real_notes, talks):
        self.real_notes, self.sessions = real_notes, json.loads(talks.read_text()) if talks else []
        self.task, self.scratch, self.tools = task, scratch, tools
        self.corpus = speed.Corpus(task)
        self.figures = {}

    def make(self, kind, name):
        node = [shutil.which("node")] if kind is ServerMemory else []
        return kind(self.scratch / f"{kind.__name__}-{name}", self.tools, *node)

    def note(self, name, figures):
        self.figures[name] = figures
        print(name, json.dumps(figures), file=sys.stderr, flush=True)

    def fleet_at(self, size, peer_kind=None, peer_name=None):
        if f"ours {size}" in self.figures:
            return
        notes, ours = self.corpus.notes(size), f"ours {size}"
        with self.make(FleetMemory, size) as fleet:
            fleet.seed(notes, embed=False)
            figures = {"reindex_s": speed.reindex_seconds(fleet)}
            subjects = {ours: fleet}
            if peer_kind:
                subjects[peer_name] = self.make(peer_kind, size)
                subjects[peer_name].seed(notes)
            saving = [
                name for name, each in subjects.items() if not isinstance(each, MemoryService)
            ]
            measured = speed.calls(subjects, self.corpus, size, saving)
            measured[ours] |= figures | speed.hooks(fleet, self.corpus)
        for name, each in measured.items():
            self.note(name, each)

    def speed(self):
        with self.make(FleetMemory, "start") as fleet, self.make(ServerMemory, "start") as peer:
            self.note("start", speed.start_up({"ours": fleet, "peer": peer}))
        self.fleet_at(1_000, MemoryService, "service 1000")
        self.fleet_at(10_000, ServerMemory, "reference 10000")

    def scale(self):
        self.fleet_at(10_000)
        self.fleet_at(100_000)

    def recall(self):
        self.note(
            "recall", quality.locomo(self.task, lambda name: self.make(FleetMemory, f"c{name}"))
        )

    def peer_recall(self):
        for kind, name in ((MemoryService, "service"), (ServerMemory, "reference")):
            figures = quality.locomo(self.task, lambda each, kind=kind: self.make(kind, f"c{each}"))
            self.note(f"{name} recall", figures)

    def imports(self):
        """In turns, so that a slow spell of the machine falls on both sizes."""
        times = {1_000: [], 10_000: []}
        for turn in range(3):
            for size, taken in times.items():
                with self.make(FleetMemory, f"import-{size}-{turn}") as fleet:
                    taken.append(speed.import_seconds(fleet, self.corpus.notes(size)))
        self.note("imports", {size: statistics.median(each) for size, each in times.items()})

    def conversations(self):
        runs = {100: [], 1_000: []}
        for turn in range(3):
            for size, taken in runs.items():
                with self.make(FleetMemory, f"talk-{size}-{turn}") as fleet:
                    taken.append(conversations.indexing(fleet, self.corpus, size))
                shutil.rmtree(fleet.home)
        for size, taken in runs.items():
            medians = {key: statistics.median(each[key] for each in taken) for key in taken[0]}
            self.note(f"conversations {size}", medians)

    def sync(self):
        for size in (1_000, 10_000):
            with (
                self.make(FleetMemory, f"sender-{size}") as sender,
                self.make(FleetMemory, f"receiver-{size}") as receiver,
            ):
                self.note(
                    f"sync {size}", sync.one_change(sender, receiver, self.corpus.notes(size))
                )

    def server(self):
        make = functools.partial(self.make, FleetMemory)
        self.note("server", team_server.measure(make, self.corpus.notes, self.scratch))

    def runner(self):
        make = functools.partial(self.make, FleetMemory)
        self.note("runner", team_server.first_prompt(make, self.corpus.notes, self.scratch))

    def console(self):
        with self.make(FleetMemory, "empty") as empty, self.make(FleetMemory, "full") as full:
            console.fill(full, self.corpus.notes(10_000))
            self.note("console", console.pages(empty, full, self.corpus))

    def commands(self):
        with self.make(FleetMemory, "few") as small, self.make(FleetMemory, "many") as large:
            for fleet, size in ((small, 100), (large, 10_000)):
                fleet.seed(self.corpus.notes(size))
            self.note("commands", commands.times(small, large))

    def pack(self):
        self.note("pack", quality.packs(self.scratch, self.tools, self.real_notes))

    def talks(self, search=talks.ours):
        if self.sessions:
            self.note(
                f"talks {search.__name__}",
                talks.hits(self.sessions, search, self.scratch, self.tools),
            )

    def peer_talks(self):
        self.talks(talks.mempalace)


def ratio(measure, ours, other, most, unit, beside):
    verdict = "met" if ours <= other * most else "**missed**"
    figure = f"{ours:,.1f} {unit} against {other:,.1f}: {ours / other:.2f}×"
    return measure, f"≤ {most}× {beside}", figure, verdict


def bound(measure, target, figure, holds):
    return measure, target, figure, "met" if holds else "**missed**"


def rows(figures):
    ten = figures.get("ours 10000")
    if "start" in figures:
        ours, peer = figures["start"].values()
        reference, name = figures["reference 10000"], "server-memory"
        yield ratio("Spawn to tools/list", ours["start_ms"], peer["start_ms"], 0.5, "ms", name)
        yield ratio("One session's server, RSS", ours["rss_mb"], peer["rss_mb"], 0.5, "MB", name)
        size = f"{ours['tool_bytes']:,} bytes for {ours['tools']} tools"
        yield bound("Tool definitions", "≤ 6,000 bytes", size, ours["tool_bytes"] <= 6_000)
        one, service = figures["ours 1000"]["search_ms"], figures["service 1000"]["search_ms"]
        yield ratio("Search with meaning, 1,000", one, service, 0.25, "ms", "mcp-memory-service")
        yield ratio(
            "Search with meaning, 10,000", ten["search_ms"], reference["search_ms"], 0.5, "ms", name
        )
        yield ratio("Durable save, 10,000", ten["save_ms"], reference["save_ms"], 0.25, "ms", name)
        for hook, most in (("start", 3.5), ("prompt", 3.5), ("tool", 2.5)):
            measure = f"{hook.capitalize()} hook, 10,000"
            yield ratio(
                measure, ten[f"{hook}_hook_ms"], ten["python_ms"], most, "ms", "`python -c pass`"
            )
    if hundred := figures.get("ours 100000"):
        for key in ("search_ms", "save_ms", "start_hook_ms", "prompt_hook_ms", "reindex_s"):
            what, _, unit = key.rpartition("_")
            measure = f"{what.replace('_', ' ').capitalize()}, 100,000"
            yield ratio(measure, hundred[key], ten[key], 10, unit, "that at 10,000")
        peak = hundred["worker_mb"]
        yield bound("Worker's peak RSS, 100,000", "≤ 500 MB", f"{peak:.0f} MB", peak <= 500)
    if imports := figures.get("imports"):
        yield ratio("Import, 10,000 notes", imports[10_000], imports[1_000], 12, "s", "1,000 notes")
    if few := figures.get("conversations 100"):
        many, measure = figures["conversations 1000"], "Indexing 1,000 conversations"
        yield ratio(measure, many["seconds"], few["seconds"], 12, "s", "100")
        yield ratio(f"{measure}, peak RSS", many["peak_mb"], few["peak_mb"], 1.2, "MB", "100")
    for size in (1_000, 10_000):
        for way in ("worker", "command") if (taken := figures.get(f"sync {size}")) else ():
            measure = f"One change synced by the {way}, {size:,}"
            yield ratio(measure, taken[f"{way}_ms"], taken["git_ms"], 3, "ms", "plain git")
    if taken := figures.get("server"):
        measure = "One change through the team server, 10,000"
        yield ratio(measure, taken["alone_ms"], taken["git_ms"], 1, "ms", "our git remote")
        measure = f"The same beside 499 accounts, {taken['rows']:,} files"
        yield ratio(measure, taken["crowded_ms"], taken["alone_ms"], 2, "ms", "one account")
    if taken := figures.get("runner"):
        measure, floor = (
            "A fresh runner's first prompt, 1,000",
            taken["clone_ms"] + taken["agent_ms"],
        )
        yield ratio(
            measure, taken["runner_ms"], floor, 3, "ms", "`git clone` and the agent's start"
        )
    if pages := figures.get("console", {}).get("pages"):
        by_ratio = sorted(pages, key=lambda page: pages[page]["full"] / pages[page]["empty"])
        for which, page in (("median", by_ratio[len(pages) // 2]), ("worst", by_ratio[-1])):
            measure = f"Console, 10,000: the {which} of {len(pages)} pages (`{page}`)"
            yield ratio(measure, pages[page]["full"], pages[page]["empty"], 5, "ms", "empty")
    if taken := dict(figures.get("commands", {})):
        listing, python = taken.pop("list")["small"], taken.pop("python")["small"]
        yield ratio("`list`, 100", listing, python, 12, "ms", "`python -c pass`")
        for name, each in taken.items():
            yield ratio(f"{name}, 10,000", each["large"], each["small"], 2, "ms", "that at 100")
    if recall := figures.get("recall"):
        yield bound("LoCoMo hit@5", "≥ 0.80", f"{recall['hit@5']:.3f}", recall["hit@5"] >= 0.8)
    for key, most in (("hit@1", 0.73), ("hit@5", 0.93)) if "talks ours" in figures else ():
        found = figures["talks ours"][key]
        yield bound(f"Right conversation, {key}", f"≥ {most}", f"{found:.3f}", found >= most)
    for key, (count, of) in figures.get("pack", {}).items():
        least = 0.6 if "tool" in key else 0.75
        target = (
            ("≤ 12%", count / of <= 0.12)
            if "stray" in key
            else (f"≥ {least:.0%}", count / of >= least)
        )
        yield bound(f"Hooks, {key}", target[0], f"{count} of {of}", target[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="the LoCoMo task; see docs/performance.md")
    parser.add_argument("--tools", type=Path, required=True, help="where install.py put them")
    parser.add_argument("--notes", type=Path, help="real notes with labelled prompts")
    parser.add_argument("--talks", type=Path, help="LoCoMo's sessions")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fleet-bench-") as scratch:
        run = Run(
            json.loads(options.task.read_text()),
            Path(scratch),
            options.tools.resolve(),
            options.notes,
            options.talks,
        )
        for part in options.only:
            getattr(run, part.replace("-", "_"))()
    print("| Measure | Target | Measured | |\n|---|---|---|---|")
    for row in rows(run.figures):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
