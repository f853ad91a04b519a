"""What the team server checks in a request, whoever sends it."""

import json

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from fleet_memory.server.database import open_database
from fleet_memory.server.tables import metadata
from fleet_memory.sync.records import hold_path, memory_path
from support.server_files import BANK, SHOP, memory, post, project, push
from support.team_server import TeamServerProcess

CHANGES = "/v1/own/changes"


@pytest.fixture(scope="module")
def keys(any_server):
    server = any_server
    roles = {"owner": "writer", "reader": "reader", "admin": "admin"}
    keys = {name: server.account(name, platform=role) for name, role in roles.items()}
    keys["other project's key"] = server.admin("keys", "add", "owner", "ci", "--project", BANK)[
        "key"
    ]
    own = project("a" * 16, SHOP) | memory(f"project:{'a' * 16}", "A quokka.", "1" * 16)
    push(server, keys["owner"], own | memory("user:", "A quokka.", "2" * 16))
    push(server, keys["owner"], memory("team:", "A zebrafish."), "teams/platform")
    return keys


def test_a_key_for_one_project_cannot_widen_itself(any_server, keys):
    server, key = any_server, keys["other project's key"]
    assert not push(server, key, project("b" * 16, BANK)).json()["refusals"]
    change = {"memory_id": "1" * 16, "place": f"project:{'a' * 16}"}
    hold = {"id": "5" * 16, "author": ["claude"], "reason": "r", "changes": [change]}
    for files in (
        project("a" * 16, BANK),
        project("c" * 16, BANK, SHOP),
        memory(f"project:{'a' * 16}"),
        memory(f"project:{'b' * 16}", id_="1" * 16),
        memory(f"project:{'b' * 16}", id_="2" * 16, state="purged"),
        {hold_path(hold["id"]): json.dumps(hold)},
        {memory_path("1" * 16): None},
        {"format": "x"},
    ):
        done = push(server, key, files).json()
        assert (list(done["refusals"]), done["versions"]) == (list(files), {})
    assert post(server, key, "/v1/own/changes", project=SHOP).status_code == 403


def test_the_server_sets_the_author_and_checks_the_text(any_server, keys):
    server, secret = any_server, "ghp_" + "aB3dE6gH9" * 4
    forged = memory("team:", author=["claude", "session", "branch", "", "admin"])
    bad = memory("team:", f"Use {secret}") | memory("team:", "x" * 3_000_000) | memory("user:")
    done = push(server, keys["owner"], forged | bad, "teams/platform").json()
    assert done["refusals"].keys() == bad.keys()
    (text,) = (
        post(server, keys["reader"], "/v1/teams/platform/read", versions=done["versions"])
        .json()["files"]
        .values()
    )
    assert json.loads(text)["author"] == ["claude", "", "", "", "owner"]
    stored, audit = server.stored().decode(), json.dumps(server.admin("audit", "--limit", 1000))
    assert secret not in stored and not any(key in stored for key in keys.values() if key)
    assert next(iter(forged)) in audit and "zebrafish" not in audit and "Some text" not in audit


def test_the_rules_of_serve_apply(any_server, keys):
    server, key = any_server, keys["owner"]
    assert server.request("GET", "/health", headers={"Host": "other.example"}).status_code == 421
    assert (
        server.request("POST", CHANGES, key, {"Origin": "https://other.example"}).status_code == 403
    )
    assert server.request("POST", CHANGES, key, content=b" " * 3 * 1024**2).status_code == 413
    assert server.request("POST", CHANGES, key, content=b"[").status_code == 400
    assert post(server, key, "/v1/teams/%00/changes").status_code == 403
    assert "TLS" in server.world.refused("team-server", "run", "--host", "0.0.0.0")
    assert (
        'fleet_memory_request_seconds_count{route="changes",status="400"}'
        in server.request("GET", "/metrics").text
    )


def test_the_migrations_make_the_tables(any_server):
    with open_database(any_server.database) as engine, engine.connect() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


@pytest.mark.slow
def test_the_commands_run_a_server_and_manage_its_keys(world):
    server = TeamServerProcess(world, world.root / "server.db")
    try:
        first = server.admin("accounts", "add", "dev1")["key"]
        server.admin("teams", "add", "platform"), server.admin("teams", "grant", "platform", "dev1")
        options = ("--team", "platform", "--access", "read")
        narrow = server.admin("keys", "add", "dev1", "ci", *options)["key"]
        server.admin("keys", "revoke", "dev1", "first")
        assert post(server, first, CHANGES).status_code == 401
        assert post(server, narrow, "/v1/teams/platform/changes").json()["rights"] == "read"
    finally:
        server.kill()
