"""Every route of the team server, with every kind of key."""

import json

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from fleet_memory.core.ids import new_id
from fleet_memory.server.database import open_database
from fleet_memory.server.routes import TeamServer
from fleet_memory.server.tables import metadata
from fleet_memory.sync.records import hold_path, memory_path, project_path

SHOP, BANK = "example.invalid/acme/shop", "example.invalid/acme/bank"
ROUTES = [
    f"/v1/{space}/{name}"
    for space in ("own", "teams/platform")
    for name in ("changes", "read", "push")
]
ROUTES += ["/mcp", "/health", "/metrics"]
# The status at each of the routes above, in that order.
EXPECTED = {
    "none": "401 401 401  401 401 401  401 200 200",
    "made up": "401 401 401  401 401 401  401 200 200",
    "revoked": "401 401 401  401 401 401  401 200 200",
    "removed account": "401 401 401  410 410 410  401 200 200",
    "removed member": "200 409 200  410 410 410  200 200 200",
    "stranger": "200 409 200  403 403 403  200 200 200",
    "reader": "200 409 200  200 200 403  200 200 200",
    "admin": "200 409 200  200 200 200  200 200 200",
    "owner": "200 200 200  200 200 200  200 200 200",
    "reading key": "200 200 403  200 200 403  200 200 200",
    "proposing key": "200 200 200  200 200 200  200 200 200",
    "other project's key": "200 409 200  403 403 403  200 200 200",
    "project and team's key": "200 409 200  200 200 200  200 200 200",
    "other team's key": "200 200 200  403 403 403  200 200 200",
}
OWNERS = ("owner", "reading key", "proposing key", "other team's key")


def memory(place, body="Some text.", id_=None, state="live", **more):
    text = {
        "name": f"n{new_id()}",
        "description": "d",
        "body": body,
        "type": "project",
        "pinned": False,
    }
    text |= {"links": [], "agents": [], "created": 1, "updated": 1, "origin": ""}
    file = {
        "id": (id_ := id_ or new_id()),
        "place": place,
        "state": state,
        "lineage": [new_id()],
        "text": text,
    }
    return {memory_path(id_): json.dumps(file | more)}


def project(id_, *remotes):
    return {
        project_path(id_): json.dumps(
            {"id": id_, "name": "p", "aliases": [f"remote:{each}" for each in remotes]}
        )
    }


def post(server, key, route, **body):
    return server.request("POST", route, key, json=body)


def push(server, key, files, space="own"):
    cursor = post(server, key, f"/v1/{space}/changes").json().get("cursor", "")
    return post(server, key, f"/v1/{space}/push", cursor=cursor, files=files)


@pytest.fixture(scope="module")
def keys(any_server):
    server = any_server
    keys = {
        "none": None,
        "made up": "fleetmem_team_" + "0" * 48,
        "stranger": server.account("stranger"),
    }
    for name, role in {"owner": "writer", "reader": "reader", "admin": "admin"}.items():
        keys[name] = server.account(name, platform=role)
    keys["removed member"] = server.account("left", platform="admin")
    keys["removed account"] = server.account("gone", platform="admin")
    keys["revoked"] = server.admin("keys", "add", "owner", "lost")["key"]
    keys["reading key"] = server.key("owner", "--access", "read")
    keys["proposing key"] = server.key("owner", "--access", "propose")
    keys["other project's key"] = server.key("owner", "--project", f"https://{BANK}.git")
    keys["project and team's key"] = server.key("owner", "--project", BANK, "--team", "platform")
    server.admin("teams", "add", "other")
    keys["other team's key"] = server.key("owner", "--team", "other")
    server.admin("teams", "revoke", "platform", "left")
    server.admin("accounts", "remove", "gone", "--yes")
    server.admin("keys", "revoke", "owner", "lost")
    own = (
        project("a" * 16, SHOP)
        | memory(f"project:{'a' * 16}", "A quokka.", "1" * 16)
        | memory("user:", "A quokka.", "2" * 16)
    )
    server.versions = {"own": push(server, keys["owner"], own).json()["versions"]}
    shared = memory("team:", "A zebrafish.", "3" * 16)
    server.versions["teams/platform"] = push(
        server, keys["owner"], shared, "teams/platform"
    ).json()["versions"]
    return keys


def test_the_table_has_every_route():
    routes = TeamServer(sa.create_engine("sqlite://"), "", ()).routes
    assert sorted(each.path.replace("{team}", "platform") for each in routes) == sorted(ROUTES)


@pytest.mark.parametrize("who", EXPECTED)
def test_each_key_gets_what_is_its_own_and_no_more(any_server, keys, who):
    server, key, replies = any_server, keys[who], {}
    for route in ROUTES:
        space, _, name = route.removeprefix("/v1/").rpartition("/")
        if name == "push":
            replies[route] = push(
                server, key, memory("user:" if space == "own" else "team:"), space
            )
        elif name == "mcp":
            replies[route] = server.post_call(key, "memory_read", name="1" * 16, project=SHOP)
        elif space:
            replies[route] = post(server, key, route, versions=server.versions[space])
        else:
            replies[route] = server.request("GET", route, key)
    assert [str(each.status_code) for each in replies.values()] == EXPECTED[who].split()
    told = {
        word: {route for route, each in replies.items() if word in each.text}
        for word in ("quokka", "zebrafish")
    }
    assert told["quokka"] == ({*ROUTES[:2], "/mcp"} if who in OWNERS else set())
    assert told["zebrafish"] == {
        route for route in ROUTES[3:5] if replies[route].status_code == 200
    }
    landed = [bool(replies[route].json().get("versions")) for route in (ROUTES[2], ROUTES[5])]
    assert landed == [
        who in ("owner", "admin", "reader", "stranger", "removed member", "other team's key"),
        who in ("owner", "admin", "project and team's key"),
    ]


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
        post(server, keys["reader"], ROUTES[4], versions=done["versions"]).json()["files"].values()
    )
    assert json.loads(text)["author"] == ["claude", "", "", "", "owner"]
    stored, audit = server.stored().decode(), json.dumps(server.admin("audit", "--limit", 1000))
    assert secret not in stored and not any(key in stored for key in keys.values() if key)
    assert next(iter(forged)) in audit and "zebrafish" not in audit and "Some text" not in audit


def test_the_rules_of_serve_apply(any_server, keys):
    server, key = any_server, keys["owner"]
    assert server.request("GET", "/health", headers={"Host": "other.example"}).status_code == 421
    assert (
        server.request("POST", ROUTES[0], key, {"Origin": "https://other.example"}).status_code
        == 403
    )
    assert server.request("POST", ROUTES[0], key, content=b" " * 3 * 1024**2).status_code == 413
    assert server.request("POST", ROUTES[0], key, content=b"[").status_code == 400
    assert post(server, key, "/v1/teams/%00/changes").status_code == 403
    assert "TLS" in server.world.refused("team-server", "run", "--host", "0.0.0.0")
    assert (
        'fleet_memory_request_seconds_count{route="changes",status="400"}'
        in server.request("GET", "/metrics").text
    )


def test_the_migrations_make_the_tables(any_server):
    with open_database(any_server.database) as engine, engine.connect() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []
