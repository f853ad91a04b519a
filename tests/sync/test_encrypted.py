"""A git remote that its host cannot read."""

import shlex

from fleet_memory.sync.remotes.encrypted import new_code
from support.devices import bodies, history_of, plant, sync_all

WORDS = (b"ports", b"db 5432", b"shop", b"quokka")


def test_the_host_sees_nothing_and_the_code_brings_a_device_in(device, remote):
    a, b = device("a"), device("b")
    a.save("ports", "db 5432")
    a.ok("sync", "--remote", remote, "--encrypt")
    assert not any(word in history_of(a, remote) for word in WORDS)
    b.save("own", "A quokka.")
    before = history_of(a, remote)
    for options, said in (
        ((), "is encrypted"),
        (("--encrypt",), "is encrypted"),
        (("--code", new_code()), "another remote's"),
        (("--code", "abc"), "no join code"),
    ):
        assert said in b.refused("sync", "--remote", remote, *options)
    assert (b.ok("status")["sync"]["state"], history_of(a, remote)) == ("off", before)
    b.ok(*shlex.split(a.ok("sync", "--join-code")["remotes"][0]["command"])[1:])
    sync_all(a, b)
    assert bodies(a) == bodies(b) == {"ports": "db 5432", "own": "A quokka."}
    assert not any(word in history_of(a, remote) for word in WORDS)


def test_a_remote_in_use_is_converted_and_nothing_is_lost(pair, remote):
    a, b = pair
    b.save("sent", "From b.")
    b.ok("sync")
    b.save("unsent", "A quokka.")
    a.ok("sync", "--encrypt")
    assert "is encrypted" in b.refused("sync")
    a.git(remote, "update-ref", "-d", "refs/heads/fleet-memory")
    assert "is encrypted" in b.refused("sync")
    a.ok("sync")
    b.ok("sync", "--remote", remote, "--code", a.ok("sync", "--join-code")["code"])
    sync_all(a, b)
    assert sorted(a.names()) == sorted(b.names()) == ["ports", "sent", "unsent"]
    assert not any(word in history_of(a, remote) for word in WORDS)


def test_a_remote_that_takes_no_forced_push_stays_as_it_was(pair, remote):
    a, _ = pair
    a.git(remote, "config", "receive.denyNonFastForwards", "true")
    assert "forced push" in a.refused("sync", "--encrypt")
    assert a.ok("sync")["state"] == "ready"


def test_a_host_cannot_turn_it_back_to_plain_text(device, remote):
    a = device("a")
    a.ok("sync", "--remote", remote, "--encrypt")
    plant(a, remote, {"format": "fleet-memory 1 personal\n"})
    a.save("ports", "db 5432")
    assert "not encrypted" in a.refused("sync")
    assert b"db 5432" not in history_of(a, remote)


def test_what_was_sent_encrypted_never_moves_to_another_remote_in_the_clear(
    device, remote, tmp_path
):
    a, b = device("a"), device("b")
    later, in_use = tmp_path / "later.git", tmp_path / "in-use.git"
    a.save("own", "A quokka.")
    a.ok("sync", "--remote", remote, "--encrypt")
    b.git(tmp_path, "init", "--quiet", "--bare", in_use)
    b.save("other", "Plain.")
    b.ok("sync", "--remote", in_use)
    a.refused("sync", "--remote", later)  # it is out of reach
    assert "leave the other first" in a.refused("sync", "--remote", in_use)
    a.git(tmp_path, "init", "--quiet", "--bare", later)
    assert a.ok("sync")["remote"] == str(remote)
    a.ok("sync", "--remote", later)
    assert history_of(a, later) and b"quokka" not in history_of(a, later) + history_of(a, in_use)
    a.ok("sync", "--leave")
    a.ok("sync", "--remote", in_use)
    assert b"quokka" in history_of(a, in_use)
