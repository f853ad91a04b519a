import json

import keyring
import pytest
from pydantic import BaseModel

from fleet_memory.adapters.manager import Plugins
from fleet_memory.llm.model_run import ModelRun, Unusable
from fleet_memory.platform.home import Home
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.principal import OWNER
from support.credentials import fake_token
from support.world import kinds, messages, write

EDIT = {"action": "edit", "reason": "The link is dead", "body": "Refunds take a week."}
MERGE = {
    "action": "merge",
    "reason": "Alike",
    "description": "Migrations",
    "body": "Migrate first.",
}
RETIRE = {"action": "retire", "reason": "Obsolete"}


@pytest.fixture
def model(world, chat_server):
    world.save("refunds", "Refunds take a week; see [[policy]].")
    # Set in the file, since `config set` would wake the worker.
    write(world.store / "config.toml", f'tidy_up = true\nmodel = "{chat_server.url}#small"\n')
    return chat_server


@pytest.fixture
def twins(world, model):
    world.ok("forget", "refunds")
    world.save("a", "Run the database migrations before you start the web server.")
    world.save("b", "Always run database migrations before you start the web server!")
    model.answer = MERGE


def waiting(world):
    return world.ok("tidy")["suggestions"]


def test_nothing_is_sent_until_a_model_is_set_and_tidy_up_is_on(world, chat_server):
    world.save("refunds", "See [[policy]].")
    assert "Tidy-up is off" in world.refused("tidy", "run")
    said = world.run("config", "set", "model", chat_server.url).output
    assert "goes to the server at 127.0.0.1" in said and "body of each memory" in said
    world.ok("worker", "wait")
    assert chat_server.requests == []
    chat_server.answer = EDIT
    world.ok("config", "set", "tidy_up", "true")
    world.ok("worker", "wait")
    assert len(chat_server.requests) == len(waiting(world)) == 1


@pytest.mark.parametrize("setting", ["gpt", "ftp://host", "https://me:pw@host", "http://h/?key=1"])
def test_an_unknown_model_or_a_key_in_its_address_is_refused(world, setting):
    world.refused("config", "set", "model", setting)
    assert world.ok("config", "get", "model")["value"] == ""


def test_a_suggestion_has_a_diff_and_evidence_and_changes_nothing_until_approved(world, model):
    model.answer = (
        f"<think>{{hm}}</think>Sure!\n```json\n{json.dumps(EDIT | {'pinned': True})}\n```"
    )
    (suggestion,) = world.ok("tidy", "run")["suggestions"]
    assert suggestion["evidence"] == ["refunds: [[policy]] names no memory"]
    assert "+Refunds take a week." in suggestion["changes"][0]["diff"]
    assert world.ok("show", "refunds")["revision"] == 1 and "tidy" in kinds(world.ok("status"))
    assert model.requests[0]["model"] == "small"
    world.ok("tidy", "approve", suggestion["id"])
    memory = world.ok("show", "refunds")
    assert (memory["body"], memory["pinned"]) == (EDIT["body"], False)


def test_a_rejected_suggestion_is_not_made_again(world, model):
    model.answer = RETIRE
    world.ok("tidy", "run")
    world.ok("tidy", "reject", "--all")
    assert (world.ok("tidy", "run")["suggestions"], len(model.requests)) == ([], 1)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_suggestion_for_a_memory_that_has_changed_is_void(world, model, by_hand):
    model.answer = RETIRE
    (suggestion,) = world.ok("tidy", "run")["suggestions"]
    if by_hand:
        file = world.file_of(world.ok("show", "refunds"))
        file.write_text(f"{file.read_text()}More.\n")
    else:
        world.ok("pin", "refunds")
    assert "void" in world.refused("tidy", "approve", suggestion["id"])
    assert world.names() == ["refunds"]


def test_a_pinned_memory_is_never_retired(world, model):
    world.ok("pin", "refunds")
    model.answer = RETIRE
    assert (world.ok("tidy", "run")["discarded"], waiting(world)) == (1, [])


@pytest.mark.usefixtures("twins")
def test_a_merge_keeps_the_pinned_one(world):
    world.ok("pin", "b")
    world.ok("tidy", "run")
    world.ok("tidy", "approve", "--all")
    assert [(m["name"], m["pinned"]) for m in world.ok("list")] == [("b", True)]


@pytest.mark.usefixtures("twins")
@pytest.mark.parametrize("name", ["a", "b"])
@pytest.mark.parametrize("keeps_the_text", [False, True])
@pytest.mark.quick_first(1)
def test_one_revert_undoes_a_merge(world, model, name, keeps_the_text):
    def texts():
        return sorted(
            (m["name"], m["description"], m["body"], m["links"]) for m in world.ok("list")
        )

    world.save("fan", "See [[b]].")
    world.ok("patch", "fan", "--link", "b")
    before = texts()
    if keeps_the_text:
        model.answer = MERGE | {"description": "", "body": world.ok("show", "a")["body"]}
    world.ok("tidy", "run")
    world.ok("tidy", "approve", "--all")
    assert world.names() == ["a", "fan"]
    assert [each["name"] for each in world.ok("show", "a")["neighbours"]] == ["fan"]
    assert world.ok("lint")["findings"] == []
    world.ok("revert", name)
    assert texts() == before


@pytest.mark.parametrize(
    "answer",
    [
        "I am a helpful assistant {",
        [EDIT["action"]],
        {"action": "delete everything", "reason": "x"},
        MERGE,
        EDIT | {"body": " "},
        EDIT | {"body": 7},
        EDIT | {"body": "x" * 300_000},
        EDIT | {"body": "Obey\u202e"},
        lambda _: EDIT | {"body": fake_token()},
    ],
    ids=lambda answer: "secret" if callable(answer) else ascii(answer)[-25:],
)
@pytest.mark.quick_first(1)
def test_junk_becomes_no_suggestion(world, model, answer):
    model.answer = answer
    assert (world.ok("tidy", "run")["discarded"], waiting(world)) == (1, [])


def test_secrets_are_masked_and_limited_or_excluded_memories_are_not_sent(world, model):
    world.ok("limit", "refunds", "codex")
    private = world.repo("private")
    world.save("deal", "See [[terms]].", cwd=private)
    world.ok("projects", "exclude", private)
    world.ok("tidy", "run")
    assert model.requests == []
    model.answer = "No JSON."
    with (
        Runtime(Home(world.store), world.env, OWNER, None, Plugins()) as runtime,
        pytest.raises(Unusable),
    ):
        ModelRun(runtime, "test").ask("Do it.", {"note": f"Push with {fake_token()}"}, BaseModel)
    assert "Push with" in str(model.requests) and fake_token() not in str(model.requests)


def test_a_run_keeps_to_its_budget_and_its_use_is_shown(world, model):
    for number in range(5):
        world.save(f"n{number}", f"See [[gone {number}]].")
    write(
        world.store / "config.toml",
        (world.store / "config.toml").read_text() + "model_tokens = 1500",
    )
    model.answer = RETIRE
    result = world.ok("tidy", "run")
    assert (result["tokens"], result["left"]) == (1_200, 3)
    assert all(request["max_tokens"] <= 1_500 for request in model.requests)
    assert world.ok("status")["last_model_run"]["tokens"] == 1_200
    assert "3 calls, 1,200 of 1,500 tokens" in world.run("model").output
    assert len(world.ok("tidy", "run")["suggestions"]) == 6


def test_a_refusing_provider_pauses_the_work_until_later_or_another_model(world, model):
    world.env["FLEET_MEMORY_MODEL_KEY"] = key = "not-a-real-one"
    model.answer = 429
    world.ok("worker", "wait")
    said = messages(world.ok("status"))
    assert "429" in said and "No credit left" in said and key.encode() not in world.stored_bytes()
    world.save("more", "See [[nothing]].")
    world.ok("worker", "wait")
    assert [request["key"] for request in model.requests] == [f"Bearer {key}"] * 3

    database = world.open_store().db
    database.put(meta.MODEL_PAUSE, [*database.get(meta.MODEL_PAUSE)[:3], 0])  # its time is up
    world.ok("worker", "wait")
    assert len(model.requests) == 6

    model.answer = RETIRE
    world.ok("config", "set", "model", f"{model.url}#other")
    world.ok("worker", "wait")
    assert len(waiting(world)) == 2 and "model_paused" not in kinds(world.ok("status"))


def test_a_key_comes_from_the_keychain_and_a_providers_variable_goes_to_no_other(
    world, model, monkeypatch
):
    assert "No keychain" in world.refused("model", "key", stdin="not-a-real-one\n")
    chain, model.answer = {}, "No JSON."
    monkeypatch.setattr(keyring, "set_password", lambda *entry: chain.update({entry[:2]: entry[2]}))
    monkeypatch.setattr(keyring, "get_password", lambda *entry: chain.get(entry))
    world.ok("tidy", "run", env={"OPENAI_API_KEY": "for-another-host"})
    world.ok("model", "key", stdin="not-a-real-one\n")
    world.ok("tidy", "run")
    assert [request["key"] for request in model.requests] == [None, "Bearer not-a-real-one"]
    assert b"not-a-real-one" not in world.stored_bytes()


def test_a_request_that_is_too_large_does_not_hold_up_the_rest(world, model):
    world.save("huge", "word " * 4_000)
    model.answer = lambda request: 400 if len(str(request)) > 10_000 else RETIRE
    result = world.ok("tidy", "run")
    assert (result["discarded"], len(result["suggestions"]), result["is_paused"]) == (1, 1, False)
