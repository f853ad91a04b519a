import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet_memory.platform.files import remove_tree
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.sync import engine
from fleet_memory.sync.records import memory_path
from fleet_memory.sync.remotes.git import GitRemote
from fleet_memory.sync.schedule import due_remotes
from support.credentials import fake_token
from support.days import use_daily
from support.devices import (
    bare_remote,
    bodies,
    commits,
    history_of,
    plant,
    shared_file,
    sync_all,
)
from support.world import World, eventually, kinds, messages, note, tree, write


def state(device):
    return device.ok("status")["sync"]["state"]


def test_memories_pins_and_links_reach_the_same_project_under_another_path(pair):
    a, b = pair
    ports = a.ok("show", "ports")
    a.save("style", "Tabs.", "--scope", "user")
    a.ok("pin", "style")
    file = a.file_of(a.save("deploys"))
    link = f"links:\n- relation: needs\n  target: {ports['id']}\ntype:"
    file.write_text(file.read_text().replace("type:", link))
    a.save("elsewhere", cwd=a.repo("other", "https://example.invalid/acme/other"))
    sync_all(a, b)
    assert b.names() == ["deploys", "ports", "style"]
    assert b.ok("show", "style")["pinned"]
    assert b.ok("show", "deploys")["links"] == [{"relation": "needs", "target": ports["id"]}]
    assert b.found("5432") == ["ports"]
    assert b.names(cwd=b.repo("renamed", "git@example.invalid:acme/other.git")) == [
        "elsewhere",
        "style",
    ]


def test_no_setting_folder_or_excluded_project_is_sent(pair, remote):
    a, _ = pair
    a.ok("config", "set", "retired_terms", "quokka")
    private = a.repo("private")
    a.save("hidden", "A zebrafish.", cwd=private)
    a.ok("projects", "exclude", "--yes", cwd=private)
    a.ok("sync")
    sent = history_of(a, remote)
    assert b"5432" in sent
    assert not any(word in sent for word in (b"quokka", b"zebrafish", b"private", bytes(a.home)))
    assert state(a) == "ready"


def test_a_project_that_was_excluded_since_is_not_sent_to_a_new_remote(pair, tmp_path):
    a, b = pair
    private = a.repo("private", "https://example.invalid/private.git")
    for name in ("hidden", "gone"):
        a.save(name, f"A zebrafish, {name}.", cwd=private)
    a.ok("sync")
    a.ok("forget", "gone", cwd=private)
    a.ok("projects", "exclude", "--yes", cwd=private)
    a.git(tmp_path, "init", "--quiet", "--bare", other := tmp_path / "new.git")
    for device in pair:
        device.ok("sync", "--remote", other, "--yes")
    sent = history_of(a, other)
    assert b"5432" in sent and b"private" not in sent and b"zebrafish" not in sent
    assert state(a) == state(b) == "ready"


def test_edits_to_different_parts_merge(pair, remote):
    a, b = pair
    a.rewrite("ports", "- web 8080\n- db 5432\n- cache 6379\n- mail 25")
    b.rewrite("ports", "- web 80\n- db 5433\n- cache 6379\n- dns 53")
    b.ok("pin", "ports")
    sync_all(a, b)
    assert (
        bodies(a)
        == bodies(b)
        == {"ports": "- web 8080\n- db 5433\n- cache 6379\n- mail 25\n- dns 53"}
    )
    assert a.ok("show", "ports")["pinned"]
    assert not a.git(remote, "rev-list", "--merges", "--all")


def test_a_device_that_is_overtaken_merges_and_pushes_again(pair, monkeypatch):
    a, b = pair
    a.save("one"), b.save("two")
    push = GitRemote.push

    def after_the_other(*args, **how):
        monkeypatch.setattr(GitRemote, "push", push)
        b.ok("sync")
        return push(*args, **how)

    monkeypatch.setattr(GitRemote, "push", after_the_other)
    assert a.ok("sync")["received"] == 1
    b.ok("sync")
    assert a.names() == b.names() == ["one", "ports", "two"]


@pytest.mark.parametrize("forgetter_first", [True, False])
@pytest.mark.quick_first(1)
def test_forgetting_beats_an_edit_and_a_restore_travels(pair, forgetter_first):
    a, b = pair
    a.ok("forget", "ports")
    b.rewrite("ports", "- web 81")
    sync_all(*((a, b) if forgetter_first else (b, a)))
    assert a.names() == b.names() == []
    b.ok("restore", "ports")
    sync_all(b, a)
    assert bodies(a) == {"ports": "- web 81"}


def test_a_deliberate_save_of_what_was_forgotten_travels(pair):
    a, b = pair
    text = bodies(a)["ports"]
    a.ok("forget", "ports")
    sync_all(a, b)
    b.save("ports", text)
    sync_all(b, a)
    assert bodies(a) == bodies(b) == {"ports": text}


def test_a_purge_reaches_a_device_that_was_away_and_roots_the_remote_anew(pair, remote, device):
    a, b = pair
    a.save("leak", "A quokka.")
    sync_all(a, b)
    b.rewrite("leak", "A quokka, and a zebrafish.")
    b.save("later")
    a.ok("forget", "leak", "--purge", "--yes")
    a.ok("sync")
    assert commits(a, remote) == 1
    sync_all(b, a)
    for each in (a, b):
        assert each.names() == ["later", "ports"]
        held = each.stored_bytes() + each.git(
            each.store / "mirrors/own.git", "cat-file", "--batch-all-objects", "--batch"
        )
        assert b"quokka" not in held and b"zebrafish" not in held
    assert b"quokka" not in history_of(a, remote)
    c = device("c")
    c.ok("sync", "--remote", remote)
    write(c.root / "notes/again.md", note("again", body="A quokka."))
    assert (
        c.ok("import", "markdown", c.root / "notes", "--yes")["items"][0]["status"] == "forgotten"
    )


def test_the_trashs_expiry_is_each_devices_own(pair, remote, monkeypatch):
    a, b = pair
    a.ok("forget", "ports")
    sync_all(a, b)
    with monkeypatch.context() as later:
        use_daily(a, later, 1, 33)
        assert a.ok("sync")["sent"] == 0
    assert "trash" in a.refused("restore", "ports")
    b.ok("restore", "ports")
    sync_all(b, a)
    assert a.names() == ["ports"]
    assert commits(a, remote) > 1
    a.ok("sync", "--erase-history")
    assert commits(a, remote) == 1
    assert b.ok("sync")["state"] == "ready"


def test_one_name_made_twice_keeps_both_texts_and_one_note_made_twice_is_one(pair):
    a, b = pair
    a.save("deploys", "On Mondays."), b.save("deploys", "On Fridays.")
    a.save("style", "Tabs."), b.save("style", "Tabs.")
    b.ok("pin", "style")
    a.ok("sync")
    assert b.ok("sync")["renamed"] == ["deploys-2"]
    a.ok("sync")
    assert bodies(a) == bodies(b)
    assert a.names() == ["deploys", "deploys-2", "ports", "style"]
    assert a.ok("show", "style")["pinned"]


@pytest.mark.parametrize("forgetter_first", [True, False])
@pytest.mark.quick_first(1)
def test_a_copy_of_a_forgotten_note_does_not_come_in_with_a_new_device(
    device, remote, forgetter_first
):
    a, b = device("a"), device("b")
    a.save("old", "We use redis."), b.save("copy", "We use redis.")
    a.ok("forget", "old")
    for each in (a, b) if forgetter_first else (b, a):
        each.ok("sync", "--remote", remote)
    sync_all(a, b)
    assert a.names() == b.names() == []
    b.save("wanted", "We use redis.")
    sync_all(b, a)
    assert a.names() == ["wanted"]


def test_bad_files_are_reported_and_stall_nothing(pair, remote):
    a, b = pair
    good = shared_file(a, remote, a.ok("show", "ports")["id"])
    token, ids = fake_token(), [f"{n:02x}" * 8 for n in range(1, 10)]

    def variant(number, text=(), **fields):
        own = {"id": ids[number], "lineage": [ids[number]]}
        text = good["text"] | {"name": f"n{number}"} | dict(text)
        return {memory_path(ids[number]): good | own | {"text": text} | fields}

    files = {memory_path(ids[0]): "{broken", "memories/odd.json": "{}", "README.md": "Ours."}
    files |= variant(1, {"body": f"Use {token}"}) | variant(2, place="thread:../../escape")
    files |= variant(3, id=ids[0]) | variant(4, lineage=good["lineage"])
    files |= variant(5, {"name": "../../../escape"}) | variant(6, place="team:")
    files |= {memory_path(ids[7]): b" " * (5 * 1024 * 1024)}
    plant(a, remote, files, [(memory_path(ids[8]), "/etc/passwd")])
    before = tree(b.root)
    b.save("mine")
    result = b.ok("sync")
    assert (result["state"], len(result["problems"]), result["sent"]) == ("held", 9, 1)
    assert b.names() == ["../../../escape", "mine", "ports"]
    assert tree(b.root) == before
    assert token not in str(result) + messages(b.ok("status"))
    assert token.encode() not in (b.store / "state.db").read_bytes()


def test_a_newer_remote_is_left_alone(pair, remote):
    a, _ = pair
    plant(a, remote, {"format": "fleet-memory 2 personal\n"})
    a.save("new")
    assert "Upgrade" in a.refused("sync")
    assert b"new." not in history_of(a, remote)


def test_status_tells_the_states_apart_and_leaving_keeps_the_memories(device, remote):
    a = device("a")
    assert state(a) == "off"
    assert "--remote" in a.refused("sync")
    a.save("one")
    away = remote.rename(remote.with_name("away"))
    assert "cannot be reached" in a.refused("sync", "--remote", remote)
    assert (state(a), kinds(a.ok("status"))[-1]) == ("offline", "sync")
    assert not due_remotes(a.open_store())  # it backs off
    away.rename(remote)
    assert a.ok("sync")["sent"] == 1
    assert state(a) == "ready"
    a.save("two")
    assert state(a) == "waiting"
    a.ok("sync", "--leave")
    assert (state(a), a.names()) == ("off", ["one", "two"])


def test_a_remote_that_is_set_back_emptied_or_replaced_gets_everything_again(pair, remote, device):
    a, b = pair
    backup = shutil.copytree(remote, remote.with_name("backup"))
    a.ok("forget", "ports"), a.save("new")
    sync_all(a, b)
    remove_tree(remote)
    backup.rename(remote)
    b.ok("sync")
    c = device("c")
    c.ok("sync", "--remote", remote)
    assert c.names() == ["new"]
    other = bare_remote(a, "other.git")
    c.ok("sync", "--remote", other)
    d = device("d")
    d.save("ports", "- web 80\n- db 5432\n- cache 6379")
    d.ok("sync", "--remote", other)
    assert d.names() == ["new"]


def test_nothing_syncs_while_many_files_have_vanished(pair):
    a, b = pair
    files = [a.file_of(a.save(f"n{number}")) for number in range(6)]
    sync_all(a, b)
    for file in files:
        file.unlink()
    assert "vanished" in a.refused("sync")
    b.ok("sync")
    assert len(b.names()) == 7


@pytest.mark.parametrize(
    "url", ["", "-oProxyCommand=x", "ext::sh -c x", "ftp://h/r", "https://me:pw@example.invalid/r"]
)
def test_what_is_no_safe_remote_is_refused(world, url):
    world.refused("sync", f"--remote={url}")
    assert not world.store.exists()


@pytest.mark.worker
@pytest.mark.slow
def test_the_worker_sends_after_a_change_and_fetches_at_a_sessions_start(tmp_path, remote):
    with World(tmp_path / "a") as a, World(tmp_path / "b") as b:
        b.install_claude()
        b.ok("on", "--yes")
        for each in (a, b):
            each.ok("sync", "--remote", remote)
        a.save("style", "Tabs.", "--scope", "user")
        eventually(lambda: b"Tabs." in history_of(a, remote))
        b.hook()
        store = b.open_store()
        eventually(lambda: store.records.counts())


def test_a_protected_branch_takes_a_purge_and_the_user_is_told_of_its_history(pair, remote):
    a, b = pair
    a.git(remote, "config", "receive.denyNonFastForwards", "true")
    a.ok("forget", "ports", "--purge", "--yes"), a.save("later")
    assert "forced pushes" in a.refused("sync")
    b.ok("sync")
    assert b.names() == ["later"]
    a.git(remote, "config", "receive.denyNonFastForwards", "false")
    a.ok("sync")
    assert b"db 5432" not in history_of(a, remote)


@pytest.mark.parametrize(("restores", "left"), [(True, ["ports"]), (False, [])])
@pytest.mark.quick_first(1)
def test_a_bundles_tombstone_yields_only_to_a_restore(pair, remote, device, restores, left):
    a, b = pair
    a.ok("forget", "ports")
    a.ok("export", "bundle", a.root / "old.bundle", "--yes")
    if restores:
        a.ok("restore", "ports"), a.ok("sync")
    c = device("c")
    c.ok("import", "bundle", a.root / "old.bundle", "--yes")
    c.ok("sync", "--remote", remote), b.ok("sync")
    assert b.names() == c.names() == left


@pytest.mark.parametrize("met_before", [True, False])
@pytest.mark.quick_first(1)
def test_a_purge_erases_another_devices_copy(pair, met_before):
    a, b = pair
    a.save("leak", "A quokka."), b.save("leak", "A quokka.")
    if met_before:
        sync_all(a, b)
    a.ok("forget", "leak", "--purge", "--yes")
    sync_all(a, b)
    assert b"quokka" not in b.stored_bytes()


def test_moving_a_project_without_a_remote_joins_it_to_the_folder_here(pair):
    a, b = pair
    there, here = a.repo("notes"), b.repo("mine")
    a.save("one", cwd=there), b.save("two", cwd=here)
    sync_all(a, b)
    b.ok("projects", "move", "notes", here, "--yes")
    b.save("three", cwd=here)
    sync_all(b, a)
    assert b.names(cwd=here) == ["one", "three", "two"]
    assert {"one", "three"} <= set(a.names(cwd=there))


def test_a_damaged_file_is_sent_again_and_one_edited_on_the_remote_arrives(pair, remote, device):
    a, b = pair
    ports = a.ok("show", "ports")
    edited = shared_file(a, remote, ports["id"])
    edited["text"]["body"] = "- web 443"
    plant(
        a, remote, {f"projects/{ports['project_id']}.json": "{", memory_path(ports["id"]): edited}
    )
    sync_all(a, b)
    c = device("c")
    assert c.ok("sync", "--remote", remote)["state"] == state(a) == "ready"
    assert bodies(a) == bodies(b) == bodies(c) == {"ports": "- web 443"}


def test_any_failure_makes_the_worker_back_off(pair, monkeypatch):
    a, _ = pair
    a.save("one")
    assert due_remotes(a.open_store())
    monkeypatch.setattr(GitRemote, "fetch", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        a.run("sync")
    assert (state(a), due_remotes(a.open_store())) == ("failed", [])


@pytest.mark.slow
def test_devices_that_join_an_empty_remote_at_the_same_moment_all_get_through(device, remote):
    devices = [device(name) for name in "abc"]
    for each in devices:
        each.save("deploys", f"From {each.root.name}.")
    with ThreadPoolExecutor() as pool:
        joined = list(pool.map(lambda each: each.spawn("sync", "--remote", remote), devices))
    assert [done.returncode for done in joined] == [0, 0, 0], joined
    sync_all(*devices)
    assert len(bodies(devices[0])) == 3
    assert all(bodies(each) == bodies(devices[0]) for each in devices)


def test_a_join_that_broke_off_shows_as_the_first_sync_and_is_due(device, remote):
    a = device("a")
    engine.join(a.open_store(), PERSONAL, str(remote))
    assert (state(a), len(due_remotes(a.open_store()))) == ("first_sync", 1)


def test_a_guard_whose_memory_another_device_forgot_is_reported(pair):
    a, b = pair
    (guard,) = a.ok("guard", "ports", "dropdb")["guards"]
    b.install_claude()
    b.ok("on", "--yes")
    assert not b.mcp().call("memory_forget", name="ports")[0]
    sync_all(b, a)
    assert "guard_lifted" in kinds(a.ok("status"))
    a.ok("guard", guard["id"], "--off")
    assert "guard_lifted" not in kinds(a.ok("status"))
