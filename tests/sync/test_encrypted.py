"""A git remote that its host cannot read."""

import shlex

from fleet_memory.sync.remotes.encrypted import new_code
from support.devices import bodies, history_of, plant, sync_all

WORDS = (b"ports", b"5432", b"shop", b"quokka")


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
    assert b"5432" not in history_of(a, remote)
