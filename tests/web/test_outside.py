import ssl

import httpx
import pytest

from fleet_memory.web.guard import EACH_MINUTE_UNKNOWN, LARGEST_REQUEST
from support.served import serving
from support.world import write

PROJECT = "git@example.invalid:acme/shop.git"
NOTE = {"name": "deploys", "description": "When", "body": "On Mondays."}


def token_for(world, access, *more):
    return world.ok("tokens", "create", f"ci-{access}{len(more)}", "--access", access, *more)[
        "token"
    ]


def test_an_outside_caller_names_its_project_and_scope_and_is_credited(world, served):
    token = token_for(world, "write")
    assert "scope" in served.call(token, "memory_save", **NOTE)[1]
    assert "needs `project`" in served.call(token, "memory_save", **NOTE, scope="project")[1]
    for local in (str(world.cwd), f"file://{world.cwd}", "", "shop"):
        assert not served.call(token, "memory_save", **NOTE, scope="project", project=local)[0]
    assert served.call(token, "memory_save", **NOTE, scope="project", project=PROJECT)[0]
    saved = world.ok("show", "deploys")
    assert (saved["author"]["agent"], saved["unchecked"]) == ("outside:ci-write0", True)
    assert "outside:ci-write0" in world.run("log").output
    assert "deploys" in served.call(token, "memory_index", project="example.invalid/acme/shop")[1]
    assert "deploys" not in served.call(token, "memory_index", project="example.invalid/a/b")[1]
    assert "deploys" not in served.call(token, "memory_index")[1]
    other_text = NOTE | {"body": "Never."}
    assert not served.call(token, "memory_save", **other_text, scope="project", project=PROJECT)[0]
    assert token.encode() not in world.stored_bytes()
    assert "credential" in world.refused("save", "x", "--description=x", "--body", f"It is {token}")
    world.ok("projects", "exclude", "--yes")
    assert "excluded" in served.call(token, "memory_index", project=PROJECT)[1]


def test_the_narrower_of_the_setting_and_the_grant_wins_on_every_call(world, served):
    reader, writer = token_for(world, "read"), token_for(world, "write")
    world.save("ports", None, "--scope", "user")
    changes = {
        "memory_save": NOTE | {"scope": "user"},
        "memory_patch": {"name": "ports", "edits": [{"new": "More."}]},
        "memory_feedback": {"name": "ports", "verdict": "wrong"},
        "memory_forget": {"name": "ports"},
    }

    def allowed(token):
        assert served.call(token, "memory_read", name="ports")[0]
        return [served.call(token, tool, **given)[0] for tool, given in changes.items()]

    assert not any(allowed(reader))
    write(world.store / "config.toml", 'outside_access = "read"')
    assert not any(allowed(writer))
    world.ok("config", "set", "outside_access", "off")
    assert served.post_call(writer, "memory_index").status_code == 403
    assert served.request("POST", "/register", json={}).status_code == 403
    world.ok("config", "set", "outside_access", "write")
    assert all(allowed(writer))


def test_conversations_need_a_grant_of_their_own_and_approval_holds(world, served):
    plain, talk = token_for(world, "write"), token_for(world, "read", "--conversations")
    for tool, given in (
        ("memory_history", {"action": "list"}),
        ("memory_search", {"query": "x", "among": "conversations"}),
    ):
        assert [served.call(token, tool, **given)[0] for token in (plain, talk)] == [False, True]
    world.ok("config", "set", "approval", "always")
    assert "NOT saved" in served.call(plain, "memory_save", **NOTE, scope="user")[1]
    assert world.names() == []


def test_host_origin_size_and_rate_are_checked(world, served):
    token = token_for(world, "read")

    def status(**headers):
        return served.post_call(token, "memory_index", headers).status_code

    assert status(Origin=served.url) == 200
    assert status(Host="rebound.example.invalid") == 421
    assert status(Origin="https://example.invalid") == status(Origin="null") == 403
    assert status(Origin="http://127.0.0.1:1") == 403
    large, as_json = b" " * (LARGEST_REQUEST + 1), {"Content-Type": "application/json"}
    for content in (large, iter([large])):
        assert served.request("POST", "/mcp", token, as_json, content=content).status_code == 413
    with httpx.Client() as stranger:
        codes = [
            stranger.post(f"{served.url}/mcp").status_code
            for _ in range(2 * EACH_MINUTE_UNKNOWN + 1)
        ]
    assert set(codes) == {401, 429}
    assert status() == 200


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["--host", "0.0.0.0"], "--behind-proxy"),
        (["--host", "0.0.0.0", "--behind-proxy"], "--url"),
        (["--url", "http://memory.example.invalid"], "https"),
        (["--tls-cert", "missing.pem"], "certificate"),
    ],
)
def test_serve_refuses_to_listen_unprotected(world, args, advice):
    assert advice in world.refused("serve", "--port", "0", *args)


@pytest.mark.slow
def test_it_speaks_tls(world):
    cert = world.root / "cert.pem"
    authority = pytest.importorskip("trustme").CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(cert)
    with serving(world, "--tls-cert", cert) as served:
        trust = ssl.create_default_context()
        authority.configure_trust(trust)
        assert served.request("POST", "/mcp", verify=trust).status_code == 401
