import json
import random
import sqlite3
import string
from pathlib import Path

import pytest

from fleet_memory.core.properties import values_of
from fleet_memory.core.records import ProposalKind
from fleet_memory.core.secrets import find_secret, mask_secrets
from support.credentials import fake_token, filled
from support.transcripts import ClaudeSession
from support.world import note

SETS = sorted((Path(__file__).parents[2] / "fixtures/credentials").glob("*.json"))
VALUE = filled("<<ALNUM>>", random.Random(1))[0]


def fillings(path, kind):
    wordings = json.loads(path.read_text())[kind]
    return [filled(each, random.Random(f"{each} {n}")) for each in wordings for n in range(3)]


@pytest.mark.parametrize("path", SETS, ids=lambda path: path.stem)
@pytest.mark.quick_first(1)
def test_nine_in_ten_wordings_are_caught_and_at_most_one_in_a_hundred_near_misses(path):
    real, near = fillings(path, "credentials"), fillings(path, "near_misses")
    assert sum(bool(find_secret(text)) for text, _ in real) >= len(real) * 0.9
    masked = [not all(v in mask_secrets(text) for v in values) for text, values in real if values]
    assert sum(masked) >= len(masked) * 0.9
    assert sum(bool(find_secret(text)) for text, _ in near) <= len(near) * 0.01


@pytest.mark.parametrize(
    "wording",
    [
        *("Password for staging: {}", "Log in as admin with password {}", "sshpass -p {}"),
        *("user: deploy, pass: {}", "Datadog API key for prod: {}", "AZURE_OPENAI_KEY={}"),
        *("| user | password |\n|---|---|\n| ci | {} |", "Das Kennwort lautet:\n{}"),
        *("Password for the cache server: {}", "Passwords:\n- test: none\n- prod: {}"),
        *("I reset the admin password. New one: {}", "Use {} to log in to Grafana"),
        *("Password for staging: ({:.4}]x;Q,7{{zK", "Admin password, staging build: {}"),
    ],
)
def test_a_credential_in_prose_is_found_and_masked(wording):
    assert find_secret(wording.format(VALUE))
    assert VALUE[:4] not in mask_secrets(wording.format(VALUE))


@pytest.mark.parametrize(
    "wording",
    [
        *("acme deploy --api-key {}", "Run `acme --access-token {}` first.", "acme -ApiKey {}"),
        *("acme --client-secret '{}' up", "acme --license-key={}", "acme --api-key \\\n  {}"),
        *("acme --access_token {}", "acme --accessToken {}", "acme --authtoken {}"),
        *('["acme", "--api-key", "{}"]', "args:\n  - --api-key\n  - {}"),
    ],
)
@pytest.mark.parametrize("alphabet", ["0123456789abcdef", string.ascii_lowercase + string.digits])
def test_a_short_random_key_after_a_flag_is_masked(wording, alphabet):
    keys = ["".join(random.Random(seed).choices(alphabet, k=16)) for seed in range(20)]
    assert {mask_secrets(wording.format(key)) for key in keys} == {wording.format("****")}


def test_a_key_after_a_flag_is_not_saved(world):
    key = random.Random(1).randbytes(8).hex()
    for flag in ("--api-key", "--access-token"):
        assert "credential" in world.refused("save", f"Deploy with acme {flag} {key} on Mondays.")
    assert key.encode() not in world.stored_bytes()


def test_a_credential_in_prose_is_refused_and_masked_in_conversations(world, logged_talk):
    text = f"Password for staging: {VALUE}"
    assert "credential" in world.refused("save", "n", "--description=d", f"--body={text}")
    logged_talk("s1", text, "Noted.")
    assert "****" in world.run("conversations", "read", "s1").output
    assert VALUE.encode() not in world.stored_bytes()


@pytest.mark.parametrize(
    "text",
    [
        "Wrong password: HTTP401",
        "Auth alerts go to Slack channel C04AB3XK9QZ",
        "The token test flaked on i-0a1b2c3d4e5f67890",
        "The secret is in arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-Ab3xYz",
        "The password is UTF-16LE encoded",
        "user.signingkey: 3AA5C34371567BD2",
        "Pass --api-key $ACME_API_KEY, since --access-token authentication is gone",
        "acme list --page-token 7c1e9b04d2a85f36 --tls-secret shop-tls-2",
    ],
)
def test_honest_notes_about_passwords_are_saved(world, text):
    assert world.save("n", text)["body"] == text


def test_only_the_user_can_overrule_the_scan_and_never_for_a_providers_token(on_world):
    world, line = on_world, f"The demo password is {VALUE}"
    assert "[not a secret]" in world.refused("save", "n", "--description=d", f"--body={line}")
    server, waived = world.mcp(), f"{line} [not a secret]"
    assert "credential" in server.refused("memory_save", name="n", description="d", body=waived)
    world.save("n", waived)
    server.ok("memory_patch", name="n", edits=[{"add_fact": "It is in the tutorial."}])
    token = f"--body={fake_token()} [not a secret]"
    assert "credential" in world.refused("save", "m", "--description=d", token)


def test_what_was_stored_before_the_scan_knew_it_is_scanned_again(
    on_world, logged_talk, no_worker, monkeypatch
):
    world, text = on_world, f"Log in as admin with password {VALUE}"
    with monkeypatch.context() as blind:
        blind.setattr("fleet_memory.core.secrets._findings", lambda _: [iter(())])
        blind.setattr("fleet_memory.core.secrets._RECENTLY_CLEAN", [])
        world.save("earlier", text)
        world.rewrite("earlier", "Ask the operator.")
        world.save("current", text)
        world.ok("documents", "add", "--text", text, "--name=runbook")
        native = world.claude_notes({"n.md": note("n", body=text)})
        world.ok("snapshots", "take")
        logged_talk("s1", text, "Noted.")
    with sqlite3.connect(world.store / "state.db") as db:
        db.execute("REPLACE INTO meta VALUES ('scan_version', '1')")
    db.close()
    assert world.names() == ["earlier"]
    assert "restore" in world.run("status").output
    assert world.ok("restore", "current")["body"] == "Log in as admin with password ****"
    assert VALUE.encode() not in world.stored_bytes()
    assert VALUE in (native / "n.md").read_text()


def test_the_properties_of_a_held_change_are_scanned_again(on_world, no_worker, monkeypatch):
    world, session = on_world, ClaudeSession(on_world)
    session.use("WebSearch")
    with monkeypatch.context() as blind:
        blind.setattr("fleet_memory.core.secrets._findings", lambda _: [iter(())])
        blind.setattr("fleet_memory.core.secrets._RECENTLY_CLEAN", [])
        session.save("staging", "Ask the operator.", cues=[f"Log in with password {VALUE}"])
    assert VALUE.encode() in world.stored_bytes()
    with sqlite3.connect(world.store / "state.db") as db:
        db.execute("REPLACE INTO meta VALUES ('scan_version', '1')")
    db.close()
    assert world.names() == []
    (held,) = world.open_store().proposals.all(ProposalKind.HELD)
    content = held.changes[0].content
    assert content.body == "Ask the operator."
    assert values_of(content.properties, "cues") == ["Log in with password ****"]
    assert VALUE.encode() not in world.stored_bytes()


def test_the_label_may_be_in_another_field_or_another_message(world, logged_talk):
    for name, description in (("staging password", "For us"), ("n", "Password for staging")):
        refusal = world.refused("save", name, f"--description={description}", f"--body={VALUE}")
        assert "credential" in refusal
    logged_talk("s1", "Connect to it.", "What is the database password?", VALUE, "Thanks.")
    assert "****" in world.run("conversations", "read", "s1").output
    assert VALUE.encode() not in world.stored_bytes()
