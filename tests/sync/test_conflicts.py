import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet_memory.core.memory import Content
from fleet_memory.sync.merge import MergeConflict, merged
from support.credentials import fake_token
from support.devices import bodies, sync_all
from support.world import kinds

ANSWER = {"reason": "Both hold.", "description": "Ports", "body": "- web 81 or 82"}


@pytest.fixture
def clash(pair):
    a, b = pair
    a.rewrite("ports", "- web 81"), b.rewrite("ports", "- web 82")
    a.ok("sync")
    return pair


@pytest.mark.parametrize(
    ("keep", "left"),
    [
        ("ours", {"ports": "- web 82"}),
        ("theirs", {"ports": "- web 81"}),
        ("both", {"ports": "- web 82", "ports-2": "- web 81"}),
    ],
)
@pytest.mark.quick_first(1)
def test_a_conflict_holds_only_its_memory_until_the_user_decides(clash, keep, left):
    a, b = clash
    b.save("style", "Tabs.")
    sync_all(b, a)
    assert bodies(a) == {"ports": "- web 81", "style": "Tabs."}
    status = b.ok("status")
    assert (status["sync"]["state"], "sync_conflict" in kinds(status)) == ("held", True)
    assert "+- web 81" in b.run("conflicts", "diff", "ports").output
    b.ok("conflicts", "resolve", "ports", "--keep", keep)
    sync_all(b, a)
    assert bodies(a) == bodies(b) == left | {"style": "Tabs."}
    assert b.ok("conflicts")["conflicts"] == []


def test_the_model_resolves_and_that_is_reverted_once(clash, chat_server):
    a, b = clash
    chat_server.answer = ANSWER
    b.ok("config", "set", "model", chat_server.url)
    sync_all(b, a)
    assert bodies(a) == {"ports": "- web 81 or 82"}
    (kept,) = b.ok("conflicts", "resolved")["resolved"]
    assert (kept["ours"], kept["theirs"], kept["judgment"]) == (
        "- web 82",
        "- web 81",
        "Both hold.",
    )
    b.ok("conflicts", "revert", "ports")
    assert "changed since" in b.refused("conflicts", "revert", "ports")
    sync_all(b, a)
    assert bodies(a) == {"ports": "- web 82", "ports-2": "- web 81"}


@pytest.mark.parametrize("answer", ["No idea.", 500, "empty", "secret"])
@pytest.mark.quick_first(1)
def test_a_conflict_stays_held_if_the_model_fails(clash, chat_server, answer):
    _, b = clash
    odd = {"empty": ANSWER | {"body": ""}, "secret": ANSWER | {"body": fake_token()}}
    chat_server.answer = odd.get(answer, answer)
    b.ok("config", "set", "model", chat_server.url)
    b.ok("sync")
    asked = len(chat_server.requests)
    assert b.ok("sync")["state"] == "held"
    assert (bodies(b), len(chat_server.requests)) == ({"ports": "- web 82"}, asked)
    assert asked


def test_two_devices_that_resolve_at_once_converge(clash, device, remote):
    a, b = clash
    c = device("c")
    c.ok("sync", "--remote", remote)
    c.rewrite("ports", "- web 83"), a.rewrite("ports", "- web 84")
    sync_all(a, b, c)
    for each in (b, c):
        each.ok("conflicts", "resolve", "ports", "--keep", "ours")
    sync_all(b, c)
    c.ok("conflicts", "resolve", "ports", "--keep", "theirs")
    sync_all(c, a, b)
    assert bodies(a) == bodies(b) == bodies(c) == {"ports": "- web 82"}


def test_a_purge_takes_both_sides_of_a_conflict(clash):
    _, b = clash
    b.ok("sync")
    b.ok("forget", "ports", "--purge", "--yes")
    assert b"web 8" not in b.stored_bytes()


def text(lines):
    return Content("name", "About", "\n".join(lines))


@given(st.lists(st.sampled_from(["keep", "ours", "theirs", "both add", "drop"]), max_size=12))
def test_changes_to_different_lines_all_arrive(fates):
    sides = {"base": [], "ours": [], "theirs": []}
    wanted = set()
    for number, fate in enumerate(fates):
        for side, lines in sides.items():
            lines.append(f"fixed {number}")
            if not (fate == "drop" and side == "ours"):
                lines.append(f"{side if fate == side else 'old'} {number}")
            if fate == "both add" and side != "base":
                lines.append(f"added by {side} {number}")
        changed = {line for side in ("ours", "theirs") for line in sides[side]} - set(sides["base"])
        wanted |= changed | {f"fixed {number}"}
        wanted |= {f"old {number}"} if fate in ("keep", "both add") else set()
    result = merged(*map(text, sides.values())).body.splitlines()
    assert sorted(result) == sorted(wanted)


@pytest.mark.parametrize("theirs", [["a", "y", "c"], ["a", "c"], ["z"]])
def test_changes_to_one_line_clash(theirs):
    with pytest.raises(MergeConflict):
        merged(text(["a", "b", "c"]), text(["a", "x", "c"]), text(theirs))


def test_an_ending_that_both_added_stands_once():
    both = merged(text(["a"]), text(["a", "x", "z"]), text(["a", "y", "z"]))
    assert both.body.split() == ["a", "y", "x", "z"]


def test_a_resolution_keeps_the_changes_that_did_not_clash(clash):
    _, b = clash
    file = b.file_of(b.ok("pin", "ports"))
    file.write_text(file.read_text().replace("name: ports", "name: shop-ports"))
    b.ok("sync")
    b.ok("conflicts", "resolve", "shop-ports", "--keep", "theirs")
    kept = b.ok("show", "shop-ports")
    assert (kept["body"], kept["pinned"]) == ("- web 81", True)


def test_the_model_is_not_shown_a_conflict_of_an_excluded_project(clash, chat_server):
    _, b = clash
    b.ok("projects", "exclude", "--yes")
    b.ok("config", "set", "model", chat_server.url)
    assert (b.ok("sync")["state"], chat_server.requests) == ("held", [])


def test_reverting_a_resolution_refuses_a_name_that_means_two(pair):
    a, b = pair
    a.save("ports", "- web 1", "--scope", "user")
    sync_all(a, b)
    ids = [memory["id"] for memory in a.ok("list")]
    for device, text in ((a, "- web 2"), (b, "- web 3")):
        for id_ in ids:
            device.rewrite(id_, text)
    sync_all(a, b)
    for id_ in ids:
        b.ok("conflicts", "resolve", id_, "--keep", "theirs")
    assert all(id_ in b.refused("conflicts", "revert", "ports") for id_ in ids)
    assert b.ok("conflicts", "revert", ids[0])["beside"]


def test_agents_get_a_memory_in_conflict_as_disputed(clash):
    b = clash[1]
    b.ok("sync")
    assert "Disputed" in b.ok("pack", "ports web 82")["text"]
    b.ok("conflicts", "resolve", "ports", "--keep", "ours")
    assert not b.ok("show", "ports")["disputed"]
