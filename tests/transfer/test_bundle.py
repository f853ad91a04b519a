import json

import pytest

from support.sources import arrows
from support.world import World, is_private, messages, statuses, write

REMOTE = "https://git.example.invalid/acme/api.git"


@pytest.fixture
def new_house(tmp_path):
    with World(tmp_path / "new") as made:
        yield made


@pytest.fixture
def carry(world, new_house):
    def carry(name="memory.jsonl"):
        world.ok("export", "bundle", world.home / name, "--yes")
        return new_house.ok("import", "bundle", world.home / name)

    return carry


def test_a_bundle_round_trips_into_an_empty_home(world, new_house, carry):
    api = world.repo("api", REMOTE)
    world.save("db", "Postgres\u2028and 数据.\r\n", "--scope", "user")
    world.save("routes", "See [[db]].", "--type", "reference", cwd=api)
    world.ok("patch", "routes", "--link", "db", "--relation", "depends_on", cwd=api)
    world.ok("pin", "db")
    world.save("scratch", "For now.", "--scope", "thread", "--thread", "t1")
    world.ok("projects", "bind", "acme", cwd=api)
    world.save("shared", cwd=api)
    world.ok("projects", "exclude", world.repo("private"))
    world.save("old", "An abandoned plan.", cwd=api)
    world.ok("forget", "old", cwd=api)
    assert carry()["counts"] == {"new": 4}
    # Anyone may have made a bundle, so its pins make no rules.
    as_notes = [each | {"rule": False} for each in world.ok("list", "--all")]
    assert new_house.ok("list", "--all") == as_notes
    assert "abandoned" not in (world.home / "memory.jsonl").read_text()
    assert is_private(world.home / "memory.jsonl")

    clone = new_house.repo("elsewhere", REMOTE)
    assert new_house.names(cwd=clone) == ["db", "routes", "shared"]
    assert arrows(new_house, "routes", cwd=clone) == {("depends_on", "db")}
    notes = write(new_house.home / "notes/again.md", "An abandoned plan.").parent
    assert new_house.ok("import", "markdown", notes, cwd=clone)["counts"] == {"forgotten": 1}
    assert [p["name"] for p in new_house.ok("projects")["projects"] if p["excluded"]] == ["private"]


def test_a_newer_bundle_updates_an_older_one_does_not_and_both_changed_is_a_conflict(
    world, new_house, carry
):
    for name in ("theirs", "ours", "both"):
        world.save(name, None, "--scope", "user")
    carry("monday.jsonl")
    for house, names in ((world, ("theirs", "both")), (new_house, ("ours", "both"))):
        for name in names:
            house.rewrite(name, f"{name} in {house.root.name}")
    assert statuses(carry()) == {"theirs": "update", "ours": "unchanged", "both": "conflict"}
    monday = new_house.ok("import", "bundle", world.home / "monday.jsonl")
    assert monday["counts"] == {"unchanged": 3}
    new_house.ok("conflicts", "resolve", "both", "--keep", "theirs")
    assert new_house.ok("show", "both")["body"] == world.ok("show", "both")["body"]
    assert carry()["counts"] == {"unchanged": 3}


def test_an_old_bundle_does_not_revive_what_a_newer_one_has_forgotten(world, new_house, carry):
    world.save("plan", "The first plan.", "--scope", "user")
    world.ok("export", "bundle", world.home / "old.jsonl", "--yes")
    world.ok("forget", "plan")
    world.save("again", "The first plan.", "--scope", "user")
    assert statuses(carry()) == {"again": "new"}
    assert new_house.ok("import", "bundle", world.home / "old.jsonl")["counts"] == {"forgotten": 1}


def test_a_bundle_forgets_nothing_that_is_kept_here(world, new_house, carry):
    world.save("plan", None, "--scope", "user")
    carry()
    world.ok("forget", "plan")
    assert "kept here" in messages(carry())
    assert new_house.names() == ["plan"]


def test_memories_that_both_homes_have_get_their_pins_and_links(world, new_house, carry):
    for house in (world, new_house):
        house.save("db", cwd=house.repo("api", REMOTE))
    api = world.home / "repos/api"
    world.save("routes", cwd=api)
    world.ok("patch", "routes", "--link", "db", cwd=api)
    world.ok("pin", "db", cwd=api)
    assert statuses(carry()) == {"db": "update", "routes": "new"}
    there = new_house.home / "repos/api"
    assert new_house.ok("show", "db", cwd=there)["pinned"]
    assert arrows(new_house, "routes", cwd=there) == {("related", "db")}


def test_damage_is_reported_and_cannot_reach_outside_the_store(world, new_house):
    for name in ("good", "escapes", "cut"):
        world.save(name, None, "--scope", "user")
    file = world.home / "memory.jsonl"
    world.ok("export", "bundle", file, "--yes")
    head, good, escapes, cut, _ = file.read_text().splitlines()
    escapes = json.dumps(json.loads(escapes) | {"place": "thread:../../../outside"})
    file.write_text("\n".join([head, good, escapes, cut[:40]]))
    result = new_house.ok("import", "bundle", file)
    assert result["counts"] == {"new": 1, "invalid": 3}
    assert "Line 3 is damaged (its place" in messages(result) and "cut short" in messages(result)
    file.write_text(json.dumps(json.loads(head) | {"format": 99}))
    assert "Upgrade" in new_house.refused("import", "bundle", file)


def test_export_replaces_only_a_bundle_of_this_home(world, new_house):
    world.save("plan")
    thesis = write(world.home / "thesis.txt", "Years of work.")
    assert "no bundle" in world.refused("export", "bundle", thesis, "--yes")
    assert "not a bundle" in world.refused("import", "bundle", thesis)
    backup = world.home / "memory.jsonl"
    world.ok("export", "bundle", backup, "--yes")
    assert "this home lacks" in new_house.refused("export", "bundle", backup, "--yes")
    assert world.ok("export", "bundle", backup, "--yes")["counts"] == {"unchanged": 1}
    world.save("second")
    world.ok("export", "bundle", backup, "--yes")
    assert "other memories" in world.refused("export", "bundle", backup, "--yes", "--only", "plan")
    world.ok("forget", "plan")
    assert statuses(world.ok("export", "bundle", backup, "--yes"))["plan"] == "forgotten"


def test_a_project_that_is_excluded_here_gets_nothing(world, new_house, carry):
    world.save("routes", cwd=world.repo("api", REMOTE))
    new_house.ok("projects", "exclude", new_house.repo("api", REMOTE))
    assert carry()["counts"] == {"needs_confirmation": 1}
