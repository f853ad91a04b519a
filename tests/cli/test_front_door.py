"""What a new user meets first: the help screen, a wrong guess, and saving one sentence."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from fleet_memory.cli.main import app
from fleet_memory.web.console.pages.settings import SECTIONS
from support.credentials import fake_token


def commands_in(text):
    return re.findall(r"(?m)^  ([a-z][a-z-]*)  +[A-Z]", text)


def test_help_shows_the_everyday_commands_and_how_to_list_the_rest(world):
    text = world.run("--help").output
    assert {"on", "save", "review"} <= set(commands_in(text)) and len(commands_in(text)) <= 16
    flag = re.search(r"`fleet-memory (\S+)` lists all", text)[1]
    assert commands_in(world.run(flag).output) == list(get_command(app).commands)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("remember this", "save"),
        ("add", "save"),
        ("delete x", "forget"),
        ("help", "--help"),
        ("help pin", "pin --help"),
        ("serach", "search"),
        ("remeber", "save"),
        ("STATUS", "status"),
        ("snapshot", "snapshots"),
        ("xyzzy", "--help-all"),
    ],
)
def test_a_near_miss_names_the_command_and_does_nothing(world, typed, meant):
    done = world.run(*typed.split())
    assert (done.exit_code, f"`fleet-memory {meant}`" in done.output) == (2, True)
    assert not world.store.exists()


@pytest.mark.parametrize(
    ("sentence", "name"),
    [
        ("We use pnpm, not npm.", "use-pnpm-not-npm"),
        ("Don't deploy on Fridays.", "dont-deploy-on-fridays"),
        ("Používáme pnpm místo npm.", "používáme-pnpm-místo-npm"),
        ("本番の前にステージングへ出す。", "本番の前にステージングへ出す"),
        ("Сначала выкатываем на стенд.", "сначала-выкатываем-на"),
        ("👍 🚀", "note"),
        ("It is what it is", "note"),
        ("Never log the admin password anywhere.", "never-log-the-admin-password"),
        ("Run `make [x]*` first.\nThen wait. " + "Really. " * 400, "run-make-x-first-then"),
    ],
    ids=lambda each: ascii(each[:20]),
)
def test_one_sentence_is_enough_to_save_and_saving_it_again_changes_nothing(world, sentence, name):
    saved = world.ok("save", sentence)
    assert (saved["name"], saved["body"], saved["scope"]) == (name, sentence.strip(), "project")
    assert sentence.startswith(saved["description"][:10])
    again = world.ok("save", sentence)
    assert (again["outcome"], again["id"], again["revision"]) == ("unchanged", saved["id"], 1)


def test_a_sentence_that_begins_like_another_never_replaces_it(world):
    start, name = "Run the slow tests only", "run-the-slow-tests-only"
    world.save(name, "My own text.", "--scope", "user")
    first, second = (world.ok("save", f"{start} {end}.") for end in ("at night", "in CI"))
    assert (first["name"], second["name"]) == (f"{name}-2", f"{name}-3")
    assert world.ok("show", name)["body"] == "My own text."
    world.ok("forget", first["id"])
    assert world.ok("save", f"{start} in CI.")["id"] == second["id"]
    assert world.ok("save", f"{start} at night.")["outcome"] == "created"


def test_a_sentence_takes_the_other_flags(world):
    saved = world.ok("save", "Answer briefly, please.", "--scope", "user", "--type", "feedback")
    assert (saved["scope"], saved["type"]) == ("user", "feedback")
    assert world.ok("save", "Answer briefly, please.")["outcome"] == "unchanged"
    assert world.ok("save", "Answer briefly, please.", "--trigger", "*.py")["scope"] == "project"
    assert world.ok("show", saved["id"])["properties"] == {}
    newer = world.ok("save", "Answer at length.", "--supersedes", saved["name"])
    assert world.ok("show", saved["name"])["successor"] == newer["name"]


@pytest.mark.parametrize(
    "args", [["deploys"], [""], ["Two words", "--body", "b"], ["Two words", "--revision", "1"]]
)
def test_half_of_the_named_form_is_wrong_usage(world, args):
    done = world.run("save", *args)
    assert (done.exit_code, "Give a sentence alone" in done.output) == (2, True)


def test_a_sentence_with_a_credential_is_refused(world):
    assert "The sentence" in world.refused("save", f"The deploy token is {fake_token()}")
    assert world.names() == []


def test_settings_that_only_tune_are_listed_apart(world):
    listed = re.split("(?m)^# Tuning.*", world.run("config").output)
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text().split("## Tuning")
    everyday, tuning = (re.findall(r"(?m)^(\w+) = ", part) for part in listed)
    assert "approval" in everyday and "pack_tokens" in tuning
    assert sorted(everyday + tuning) == sorted(world.ok("config"))
    assert [re.findall(r"(?m)^\| `([a-z_]+)`", part) for part in page] == [everyday, tuning]
    in_forms = [key for labels in SECTIONS.values() for key in labels]
    assert [key for key in in_forms if key in tuning] == list(SECTIONS["Tuning"]) == tuning
