"""The console's pages in a full store, beside the same pages in an empty one."""

import contextlib
import statistics
import subprocess
import time
from collections import defaultdict
from functools import partial

import httpx

from harness import milliseconds

TURNS = 21
FOLDERS = 20
PAGES = (
    *("/memories", "/memories?page=200", "/memories?q={question}"),
    *(f"/memories?group={facet}" for facet in ("project", "type", "agent", "source", "link")),
    *("/memories?type=reference&source=markdown", "/memories/new", "/trash", "/profile"),
    *("/memories/{id}", "/memories/{id}/edit", "/memories/{id}/history", "/review", "/changes"),
    *("/settings", "/connections", "/import", "/export", "/projects", "/snapshots", "/ask"),
    *("/", "/guards", "/documents", "/work", "/pulse", "/sessions", "/remotes"),
    "/projects/{project}",
)
_TYPES = ("project", "reference", "feedback")


def fill(fleet, notes):
    """In several projects and types, with a mention in every fifth."""
    for number, (name, text) in enumerate(notes.items()):
        folder = fleet.home / "repos" / f"p{number % FOLDERS}" / "notes"
        folder.mkdir(parents=True, exist_ok=True)
        mention = f" See [[m{number % 1_000}]]." if number % 5 == 0 else ""
        front = f"---\ntype: {_TYPES[number % len(_TYPES)]}\n---\n"
        (folder / f"{name}.md").write_text(front + text + mention)
    for folder in sorted((fleet.home / "repos").iterdir()):
        subprocess.run(["git", "init", "--quiet", folder], env=fleet.env, check=True)
        fleet.run("import", "markdown", folder / "notes", cwd=folder)


def pages(empty, full, corpus):
    """Medians in turns, over HTTP. `empty` holds only the one memory that is opened."""
    with contextlib.ExitStack() as stack:
        clients = {}
        for name, fleet in (("empty", empty), ("full", full)):
            fields = ("--description", "Read", "--body", "- A fact, see [[m0]].")
            memory = fleet.run("save", "opened", *fields)
            fleet.run("worker", "wait")
            stack.enter_context(fleet.warm())
            about = fleet.run("ui", "--no-open", "--port", 0)
            stack.callback(fleet.run, "ui", "--stop")
            client = stack.enter_context(httpx.Client(base_url=about["url"], timeout=60))
            client.base_url = about["url"] + client.get(about["link"]).headers["location"]
            projects = fleet.run("projects")["projects"]
            clients[name] = client, {"id": memory["id"], "project": projects[0]["id"]}
        figures = {"first_survey_s": _until_checked(clients["full"][0])}
        _until_checked(clients["empty"][0])
        times = defaultdict(partial(defaultdict, list))
        for turn in range(TURNS):
            for page in PAGES:
                for name, (client, ids) in clients.items():
                    address = page.format(**ids, question=corpus.questions[turn])
                    times[page][name].append(milliseconds(partial(_get, client, address)))
    medians = {
        page: {name: statistics.median(each) for name, each in taken.items()}
        for page, taken in times.items()
    }
    return figures | {"pages": medians}


def _get(client, address):
    return client.get(address).raise_for_status().text


def _until_checked(client):
    """Seconds until lint, conflicts and status have been worked out once."""
    started = time.perf_counter()
    while any("Checking…" in _get(client, page) for page in ("/review", "/settings")):
        time.sleep(0.25)
    return time.perf_counter() - started
