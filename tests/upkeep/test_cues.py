import json

from support.world import note, tree, write


def test_the_model_writes_cues_for_imported_notes_and_leaves_them_as_they_were(world, chat_server):
    folder = write(world.root / "notes/sheet.md", note("sheet", body="Run step four.")).parent
    write(folder / "salaries.md", note("salaries", body="A zebrafish."))
    world.ok("import", "markdown", folder)
    world.ok("limit", "salaries", "lcpp")
    world.save("typed", "A quokka.")
    chat_server.answer = {"cues": {"1": ["the printer jams"]}}
    world.ok("config", "set", "model", chat_server.url)
    world.ok("worker", "now")
    assert chat_server.requests == []
    before = tree(world.store / "memories")
    assert "imported note" in " ".join(world.ok("config", "set", "write_cues", "true")["sends"])
    world.ok("worker", "now")
    world.ok("worker", "now")
    (request,) = map(json.dumps, chat_server.requests)
    assert "step four" in request and "zebrafish" not in request and "quokka" not in request
    assert (world.found("printer"), tree(world.store / "memories")) == (["sheet"], before)
    world.ok("worker", "stop")
    (world.store / "index.db").unlink()
    assert world.found("printer") == ["sheet"]
    world.ok("forget", "sheet", "--purge")
    assert b"printer" not in world.stored_bytes()
