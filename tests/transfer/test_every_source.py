"""What holds for every source."""

import json
import shlex

import pytest

from fleet_memory.adapters.manager import Plugins
from support import sources
from support.world import statuses, tree


@pytest.fixture(params=sources.ALL, ids=lambda install: install.__name__)
def source(request, world):
    return request.param(world)


def test_every_source_with_notes_is_covered():
    covered = {install.__name__.replace("_", "-") for install in sources.ALL}
    assert set(Plugins().sources) - covered == {"copilot", "cursor", "lcpp", "opencode", "pi"}


@pytest.mark.quick_first(2)
def test_twice_imports_nothing_twice_and_leaves_the_source_alone(world, source):
    before = tree(source.root, skip=())
    preview = world.ok(*source.args, "--dry-run")
    assert world.names("--all") == []
    first = world.ok(*source.args)
    assert statuses(first) == statuses(preview)
    assert set(first["counts"]) == {"new"} and len(first["items"]) >= 2
    memories = world.ok("list", "--all")
    for again in (("--dry-run",), ()):
        assert world.ok(*source.args, *again)["counts"] == {"unchanged": len(memories)}
    assert world.ok("list", "--all") == memories
    assert tree(source.root, skip=()) == before


@pytest.mark.parametrize("purge", [(), ("--purge",)])
@pytest.mark.quick_first(4)
def test_forgotten_stays_forgotten_under_any_name(world, source, purge):
    source.add("walrus", "The walrus cluster is rebooted on Sundays.")
    world.ok(*source.args)
    (memory,) = (each for each in world.ok("list") if "walrus" in each["body"])
    world.ok("forget", memory["id"], *purge)
    source.add("copy", "The walrus cluster is rebooted on Sundays.")
    counts = world.ok(*source.args)["counts"]
    assert (counts["forgotten"], "new" in counts) == (2, False)
    assert "Sundays" not in json.dumps(world.ok("list", "--all"))
    assert not purge or b"Sundays" not in world.stored_bytes()


@pytest.mark.quick_first(2)
def test_only_picks_and_a_rerun_brings_the_rest(world, source):
    names = list(statuses(world.ok(*source.args, "--dry-run")))
    assert statuses(world.ok(*source.args, "--only", names[-1])) == {names[-1]: "new"}
    assert world.names("--all") == names[-1:]
    assert world.ok(*source.args)["counts"]["new"] == len(names) - 1
    assert "No item is named" in world.refused(*source.args, "--only", "no such note")


@pytest.mark.quick_first(2)
def test_a_source_that_changed_since_its_preview_is_refused(world, source):
    preview = world.ok(*source.args, "--dry-run")["preview"]
    source.add("late", "Written after the preview.")
    assert "changed since" in world.refused(*source.args, "--previewed", preview)
    assert world.names("--all") == []
    world.ok(*source.args, "--previewed", world.ok(*source.args, "--dry-run")["preview"])
    assert world.found("written after")


def test_import_alone_lists_stores_and_their_commands_work(world, monkeypatch):
    for install in (sources.aside, sources.claude, sources.codex, sources.houston, sources.omo):
        install(world)
    vault, graph = sources.markdown(world), sources.knowledge_graph(world)
    (world.home / ".basic-memory").mkdir()
    (world.home / ".basic-memory/config.json").write_text('{"projects": {"main": "~/vault"}}')
    world.env["MEMORY_FILE_PATH"] = str(graph.args[-1])
    with monkeypatch.context() as patch:
        for source in Plugins().sources.values():
            patch.setattr(type(source), "read", None)
        stores = world.ok("import")["stores"]
    assert {store["source"] for store in stores} == {
        *("aside", "claude", "codex", "houston", "omo", "markdown", "knowledge-graph")
    }
    assert [s["store"] for s in stores if s["source"] == "aside"] == ["1/agent", "1/projects"]
    assert str(vault.root) in [store["path"] for store in stores]
    assert not world.store.exists()
    for store in stores:
        assert world.ok(*shlex.split(store["command"])[1:], "--dry-run")["items"]
