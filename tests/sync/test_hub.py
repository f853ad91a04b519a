import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet_memory.platform.home import Home
from fleet_memory.sync.remotes.git import BRANCH
from fleet_memory.sync.remotes.hub import create_hub
from support.devices import sync_all
from support.served import serving
from support.transcripts import ClaudeSession
from support.world import eventually, write


@pytest.mark.processes
@pytest.mark.slow
def test_devices_sync_through_the_hub_whose_own_memory_follows(world, join_hub):
    world.save("ports")
    laptop = join_hub("laptop")
    assert laptop.names() == ["ports"]
    laptop.save("leak", "A quokka.")
    laptop.ok("sync")
    eventually(lambda: world.names() == ["leak", "ports"])
    laptop.ok("forget", "leak", "--purge", "--yes")
    laptop.ok("sync")
    held = world.git(world.store / "hub.git", "cat-file", "--batch-all-objects", "--batch")
    assert b"ports" in held and b"quokka" not in held
    assert world.ok("devices")["devices"][0]["last_used"]


def test_the_hub_can_be_set_up_by_several_at_once(world):
    home = Home(world.store)
    home.create()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create_hub, [home] * 12))
    assert world.git(home.hub, "config", "receive.fsckObjects") == b"true\n"


def test_locks_that_a_killed_git_left_in_the_hub_stop_nothing(world, join_hub):
    def leave_locks():
        for name in ("config.lock", f"{BRANCH}.lock"):
            write(world.store / "hub.git" / name, "")

    laptop = join_hub("laptop")
    leave_locks()
    world.ok("devices", "add", "tablet")
    for sender, name in ((world, "ports"), (laptop, "deploys")):
        leave_locks()
        sender.save(name)
        sender.ok("sync")
    sync_all(world, laptop)
    assert world.names() == laptop.names() == ["deploys", "ports"]


def test_a_replaced_or_removed_key_stops_at_once_and_a_join_can_be_retried(world, served, device):
    laptop = device("laptop")
    lost, added = (world.ok("devices", "add", "laptop") for _ in range(2))
    join = ("sync", "--remote", added["url"], "--key")
    assert "replaced" in laptop.refused(*join, lost["key"])
    laptop.ok(*join, "-", stdin=added["key"])
    assert "devices replace" in world.refused("devices", "add", "laptop")
    assert added["key"].encode() not in world.stored_bytes()
    assert added["key"] not in laptop.run("status").output
    new = world.ok("devices", "replace", "laptop")["key"]
    laptop.refused("sync")
    assert laptop.ok("status")["sync"]["state"] == "failed"
    laptop.ok(*join, new)
    world.ok("devices", "remove", "laptop")
    laptop.refused("sync")


@pytest.mark.parametrize(
    ("method", "path", "fitting"),
    [
        ("GET", "/git/info/refs?service=git-upload-pack", "hub"),
        ("GET", "/git/info/refs?service=git-receive-pack", "hub"),
        ("POST", "/git/git-upload-pack", "hub"),
        ("POST", "/git/git-receive-pack", "hub"),
        ("GET", f"/originals/{'ab' * 8}", "reader"),
        ("POST", "/mcp", "token"),
    ],
)
@pytest.mark.quick_first(1)
def test_a_route_takes_only_the_credential_that_is_for_it(world, served, method, path, fitting):
    secrets = {
        "hub": world.ok("devices", "add", "hub")["key"],
        "reader": world.ok("devices", "allow", "reader")["key"],
        "token": world.ok("tokens", "create", "token", "--access=write", "--conversations")[
            "token"
        ],
        "sign-in": world.ok("tokens", "sign-in")["code"],
        "wrong": "wrong",
        "missing": None,
    }

    def let_in():
        answers = {name: served.request(method, path, secret) for name, secret in secrets.items()}
        return [name for name, answer in answers.items() if answer.status_code not in (401, 403)]

    assert let_in() == [fitting]
    world.ok(*(("tokens", "revoke") if fitting == "token" else ("devices", "remove")), fitting)
    assert let_in() == []


def test_the_hubs_files_are_not_served(world, served):
    key = world.ok("devices", "add", "laptop")["key"]
    for path in ("/git/info/refs", "/git/config", "/git/HEAD", "/git/%2e%2e/state.db"):
        assert served.request("GET", path, key).status_code in (404, 405)


def test_a_named_device_reads_the_original_until_that_is_withdrawn(device, remote):
    desk, laptop = device("desk"), device("laptop")
    desk.install_claude()
    desk.ok("on", "--yes")
    session = ClaudeSession(desk, "s1", first_prompt="We deploy on Mondays.")
    session.reply("Noted.")
    desk.mcp(env={"CLAUDE_CODE_SESSION_ID": "s1"}).call(
        "memory_save", name="deploys", description="When", body="Mondays."
    )
    for each in (desk, laptop):
        each.ok("sync", "--remote", remote)
    sync_all(desk, laptop)
    original = ("show", "deploys", "--original")
    assert "devices allow" in laptop.refused(*original)
    with serving(desk):
        laptop.ok(*shlex.split(desk.ok("devices", "allow", "laptop")["command"])[1:])
        assert laptop.ok(*original)["original"]["entries"][0]["text"] == "We deploy on Mondays."
        assert b"We deploy" not in laptop.stored_bytes()
        desk.ok("devices", "withdraw", "laptop")
        assert "does not allow" in laptop.refused(*original)
    assert "cannot be reached" in laptop.refused(*original)


def test_a_bad_address_is_refused_before_a_key_ends_or_a_server_starts(world, join_hub):
    laptop = join_hub("laptop")
    assert "https://" in world.refused("devices", "replace", "laptop", "--url", "nonsense")
    laptop.ok("sync")
    for flags in (("--url", "https://exa mple.com"), ("--tls-key", "key.pem")):
        assert "Serving" not in world.refused("serve", "--port", 0, *flags)
