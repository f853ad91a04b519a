import sqlite3
import stat
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet_memory.core import clock
from fleet_memory.core.chunks import CHUNK_CHARACTERS, chunks_of
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Content
from fleet_memory.recall.vector_table import VectorTable, quantised
from support.embedding_model import model_folder, save_notes
from support.world import World, eventually, kinds, write

NO_WORD_SHARED = "currency amounts precision"


def test_a_memory_is_found_with_no_word_in_common(meaning):
    save_notes(meaning)
    meaning.save("elsewhere", "Prices and currency amounts.", cwd=meaning.repo("other"))
    found = meaning.ok("search", NO_WORD_SHARED)
    assert ([hit["name"] for hit in found["results"]], found["complete"]) == (
        ["invoice-rounding"],
        True,
    )
    assert meaning.found("zebra giraffe safari") == []
    assert stat.S_IMODE((meaning.store / "worker.sock").stat().st_mode) == 0o600


def test_the_worker_follows_saves_edits_forgetting_and_a_deleted_index(meaning):
    server = meaning.mcp()
    meaning.save("first")
    meaning.ok("search", "warm")
    server.save("n17", "The office dog is allergic to chicken.")
    assert "n17" in server.ok("memory_search", query="puppy food")
    server.save("n17", "Kubernetes nodes drain at midnight.")
    assert "n17" not in server.ok("memory_search", query="puppy food")
    (meaning.store / "index.db").unlink()
    answer = server.ok("memory_search", query="cluster maintenance")
    assert "n17" in answer or "Incomplete" in answer
    eventually(lambda: "n17" in server.ok("memory_search", query="cluster maintenance"))
    meaning.ok("forget", "n17", "--purge")
    assert "n17" not in server.ok("memory_search", query="cluster maintenance")
    index = sqlite3.connect(meaning.store / "index.db")
    assert index.execute("SELECT count(DISTINCT number) FROM chunks").fetchone() == (1,)
    index.close()


def test_a_long_body_is_found_by_a_part(meaning):
    filler = "The build uses make and a handful of shell scripts in the tools folder.\n\n" * 60
    part = "## Office\nThe dog is allergic to chicken, so give it only the treats in the red tin.\n"
    meaning.save("handbook", f"{filler}{part}\n## Build\n{filler}")
    meaning.save("other", "Lunch is at noon.")
    hit = meaning.ok("search", "puppy food intolerance")["results"][0]
    assert hit["name"] == "handbook"


def test_filters_and_an_exact_name_hold_with_meaning(meaning):
    save_notes(meaning)
    meaning.save("money", "Unrelated.", "--type", "reference", description="Nothing")
    assert meaning.found("Money")[0] == "money"
    assert "invoice-rounding" not in meaning.found(NO_WORD_SHARED, "--type", "reference")


def test_a_deep_home_still_reaches_its_worker(tmp_path):
    with World(tmp_path, "a-long-name-" * 12) as world:
        world.ok("config", "set", "embedding_model", model_folder())
        save_notes(world)
        assert world.found(NO_WORD_SHARED) == ["invoice-rounding"]


@pytest.mark.parametrize(
    ("model", "cause"), [(None, "offline"), ("~/empty", "has no"), ("~/junk", "fails")]
)
def test_without_the_model_search_goes_by_words_and_says_so(on_world, model, cause):
    for name in ("tokenizer.json", "model.onnx"):
        write(on_world.home / "junk" / name, "junk")
    if model:
        on_world.ok("config", "set", "embedding_model", model)
    save_notes(on_world)
    assert cause in on_world.ok("worker", "wait")["search"]
    found = on_world.ok("search", "invoices")
    assert (len(found["results"]), found["complete"]) == (1, False)
    assert "Incomplete" in on_world.mcp().ok("memory_search", query=NO_WORD_SHARED)


def test_words_alone_are_complete_when_the_user_wants_no_model(world):
    assert "download" in kinds(world.ok("on", "--dry-run"))
    world.ok("config", "set", "embedding_model", "")
    world.save("n")
    assert world.ok("search", "body")["complete"]
    assert "download" not in kinds(world.ok("on", "--dry-run"))


def test_a_search_says_so_while_memories_are_still_being_embedded(meaning):
    for number in range(600):
        write(meaning.root / f"notes/n{number}.md", f"Fact {number}. " + "Some more words. " * 100)
    meaning.ok("import", "markdown", meaning.root / "notes")
    found = meaning.ok("search", "fact 17")
    assert (found["results"][0]["name"], found["complete"]) == ("n17", False)


class Hub(BaseHTTPRequestHandler):
    """Serves our copy of the model as the Hugging Face hub would."""

    def do_HEAD(self):
        file = model_folder() / self.path.partition("/resolve/")[2].partition("/")[2]
        if not file.is_file():
            self.send_error(404)
            return b""
        data = file.read_bytes()
        self.send_response(200)
        for header, value in (
            ("X-Repo-Commit", "a" * 40),
            ("ETag", digest(data)),
            ("Content-Length", len(data)),
        ):
            self.send_header(header, str(value))
        self.end_headers()
        return data

    def do_GET(self):
        self.server.fetched.append(self.path.rpartition("/")[2])
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def test_the_model_is_fetched_once_into_the_standard_cache(world):
    model_folder()
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.fetched = []
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        online = {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        for name in ("first", "second"):
            world.save(name, "Floats lost a cent on large invoices.")
            assert world.ok("worker", "wait", env=online)["search"] == "by meaning and words"
            world.ok("worker", "stop")
        hub.shutdown()
    assert sorted(hub.fetched) == ["model_quantized.onnx", "tokenizer.json"]
    assert (world.home / ".cache/huggingface/hub/models--Xenova--all-MiniLM-L6-v2").is_dir()
    assert {path.name for path in world.home.glob(".cache/*")} == {"huggingface"}


@pytest.mark.parametrize("favour", ["pin", "use", "recency"])
def test_pins_use_and_recency_break_a_tie(on_world, monkeypatch, favour):
    today = clock.now()
    for name, days_old in (("aa", 0), ("bb", 90 if favour == "recency" else 0)):
        monkeypatch.setattr(clock, "now", lambda days_old=days_old: today - days_old * clock.DAY)
        on_world.save(name, "walrus")
        if favour == "pin":
            on_world.ok("pin", "aa")
    monkeypatch.undo()
    if favour == "use":
        on_world.mcp().ok("memory_read", name="aa")
    assert on_world.found("walrus") == ["aa", "bb"]
    on_world.save("cc", "walrus tusks")
    assert on_world.found("walrus tusks")[0] == "cc"


def test_filters_by_author_and_time(on_world, monkeypatch):
    on_world.mcp("codex").save("new", "walrus")
    with monkeypatch.context() as past:
        past.setattr(clock, "now", lambda: 1_700_000_000)
        on_world.save("old", "walrus")
    for query in ("walrus", "*"):
        assert (
            on_world.found(query, "--author", "codex")
            == on_world.found(query, "--since", "7d")
            == ["new"]
        )
        assert on_world.found(query, "--until", "2023-11-14") == ["old"]
    assert "is no time" in on_world.refused("search", "x", "--since", "lately")
    assert "old" not in on_world.mcp().ok("memory_search", query="walrus", since="1w")


def test_a_result_shows_a_snippet_its_scope_and_its_age(on_world):
    on_world.save("n", "Filler words. " * 100 + "\nThe walrus line.\n" + "More filler. " * 100)
    assert "- n [project, just now]: About it\n  …The walrus line." in on_world.mcp().ok(
        "memory_search", query="walrus"
    )


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from(["界", "é", "word ", "\n\n", ". ", "x" * 300, "界" * 240]), max_size=30
    )
)
def test_chunks_cover_the_body_in_bounded_pieces(parts):
    body = "".join(parts)
    pieces = [body[start:end] for start, end, _ in chunks_of(Content("n", "about", body))]
    assert "".join("".join(pieces).split()) == "".join(body.split())
    assert max(map(len, pieces)) <= CHUNK_CHARACTERS


def test_the_vector_table_agrees_with_an_exact_scan_through_edits():
    random = np.random.default_rng(1)
    table, current = VectorTable(384), {}
    for number in random.integers(0, 2_500, 6_000).tolist():
        vectors = random.normal(size=(random.integers(0, 4), 384)).astype(np.float32)
        current[number] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        table.put(number, "here" if number % 5 else "there", b"".join(map(quantised, vectors)))
    for number in [n for n in current if len(current[n])][:50]:
        query = current[number][-1]
        assert (table.nearest(query, ["here"], None, 5)[0] == number) == bool(number % 5)
        assert table.cosines(query, [number])[number] == pytest.approx(
            current[number] @ query, abs=0.01
        )
    assert table.cosines(query, [n for n in current if not len(current[n])]) == {}


def test_documents_are_found_by_meaning_and_follow_changes(meaning):
    world, docs = meaning, meaning.home / "docs"
    write(docs / "money.md", "Customers get their payment back within five working days.")
    write(docs / "garden.md", "Water the roses every morning.")
    world.ok("documents", "add", docs)
    world.ok("worker", "wait")
    found = world.ok("documents", "search", "how long does a refund take")
    assert ([each["key"] for each in found["results"]], found["complete"]) == (["money.md"], True)
    (docs / "money.md").unlink()
    write(docs / "cars.md", "The automobile needs new tyres.")
    world.ok("documents", "sync")
    assert world.ok("documents", "search", "how long does a refund take")["results"] == []
    assert world.ok("documents", "search", "vehicle wheels")["results"][0]["key"] == "cars.md"
