"""Agents as the text model, with invented output from a script in each program's place."""

import json
import time
from datetime import UTC, datetime

import pytest

from fleet_memory.adapters import agent_model
from fleet_memory.adapters.manager import Plugins
from fleet_memory.adapters.model_complaints import failure_from
from fleet_memory.adapters.text_model import Completion, ModelFailed, Overloaded, RequestRefused
from fleet_memory.core import clock
from fleet_memory.plugin import Machine
from support.isolation import needs
from support.world import fake_program, write

HOUR = 3600
USED = {"input_tokens": 7, "output_tokens": 2}


def answer_of(agent, text):
    return {
        "claude": [{"result": text, "usage": USED | {"cache_read_input_tokens": None}}],
        "codex": [{"item": {"type": "agent_message", "text": text}}, {"usage": USED}],
        "gemini": [
            {"type": "message", "role": "user", "content": "Not this"},
            *({"type": "message", "role": "assistant", "content": each} for each in text),
            {"type": "result", "status": "success", "stats": {"total_tokens": 9}},
        ],
        "qwen": [{"type": "result", "is_error": False, "result": text, "usage": USED}],
        "copilot": [
            {"type": "assistant.message", "data": {"content": text}},
            {"type": "usage", "models": {"m": {"usage": {"inputTokens": 7, "outputTokens": 2}}}},
        ],
        "opencode": [
            {"type": "text", "part": {"text": text}},
            {"type": "step_finish", "part": {"reason": "stop", "tokens": {"total": 9}}},
        ],
        "pi": [
            *error_of("pi", "503, which it got over"),
            pi_message(content=[{"text": text}], usage={"totalTokens": 9}, stopReason="stop"),
        ],
    }[agent]


def error_of(agent, message):
    return [
        {
            "claude": {"is_error": True, "result": message},
            "codex": {"type": "turn.failed", "error": {"message": message}},
            "gemini": {"type": "result", "status": "error", "error": {"message": message}},
            "qwen": {"type": "result", "is_error": True, "error": {"message": message}},
            "copilot": {"type": "session.error", "data": {"message": message}},
            "opencode": {"type": "error", "error": {"data": {"message": message}}},
            "pi": pi_message(stopReason="error", errorMessage=message),
        }[agent]
    ]


def pi_message(**message):
    return {"type": "message_end", "message": {"role": "assistant"} | message}


def ask(world, agent, records=(), then=""):
    printed = "\n".join(["A warning", "[1]", *map(json.dumps, records)])
    listing = """if sys.argv[1] == "debug": sys.exit(print('{"models": []}'))"""
    code = f"import os, shutil, sys, time\n{listing}\nprint({printed!r}, flush=True)\n{then}\n"
    fake_program(world.root / "bin" / agent, code)
    machine = Machine(world.env | {"PATH": str(world.root / "bin")})
    return Plugins().text_model(agent, machine).complete("Judge this.", "A text", 100)


@pytest.mark.parametrize(
    "agent", ["claude", "codex", "gemini", "qwen", "copilot", "opencode", "pi"]
)
def test_each_agents_output_is_read(world, agent):
    about_limits = "429: usage limit"  # in an answer, that is only text
    assert ask(world, agent, answer_of(agent, about_limits)) == Completion(about_limits, 9)
    with pytest.raises(Overloaded) as limit:
        ask(
            world,
            agent,
            error_of(agent, "Usage limit reached. Try again in 2 hours."),
            "sys.exit(1)",
        )
    assert limit.value.seconds == 2 * HOUR
    with pytest.raises(RequestRefused):
        ask(world, agent, error_of(agent, "Prompt is too long"), "sys.exit(1)")
    with pytest.raises(ModelFailed, match=f"{agent} said: Please sign in") as failure:
        ask(world, agent, then="sys.exit('Please sign in')")
    assert type(failure.value) is ModelFailed
    with pytest.raises(ModelFailed, match="gave no answer"):
        ask(world, agent)


@pytest.mark.parametrize(
    ("complaints", "seconds"),
    [
        (["Attempt 1 failed: Quota exceeded. Please retry in 200s."], 200),
        ([f"Attempt {n} failed with status 429. Retrying with backoff..." for n in "123"], HOUR),
    ],
)
def test_an_agent_that_sits_out_a_limit_is_ended(world, monkeypatch, complaints, seconds):
    monkeypatch.setattr(agent_model, "_LOOK_EVERY", 0.01)
    with pytest.raises(Overloaded) as limit:
        ask(
            world,
            "gemini",
            then=f"print(*{complaints}, sep='\\n', file=sys.stderr); time.sleep(600)",
        )
    assert limit.value.seconds == seconds


def test_one_that_gets_over_a_short_limit_is_left_to_answer(world, monkeypatch):
    monkeypatch.setattr(agent_model, "_LOOK_EVERY", 0.01)
    then = "print('Attempt 1 failed with status 429.', file=sys.stderr); time.sleep(0.1)"
    assert ask(world, "gemini", answer_of("gemini", "Yes"), then).text == "Yes"


def copying(world, variable, name):
    return f"shutil.copy(os.environ[{variable!r}] + '/{name}', {str(world.root / 'seen')!r})"


def test_copilots_temporary_home_has_the_sign_in_and_nothing_that_runs(world):
    user = {"host": "https://github.example", "login": "ada"}
    sign_in = {"lastLoggedInUser": user, "loggedInUsers": [user], "copilotTokens": {"ada": "t"}}
    config = sign_in | {"installedPlugins": [{"name": "mine"}], "hooks": {"sessionStart": []}}
    write(world.home / ".copilot/config.json", f"// managed\n{json.dumps(config)}")
    then = copying(world, "COPILOT_HOME", "config.json")
    ask(world, "copilot", answer_of("copilot", "Yes"), then)
    assert json.loads((world.root / "seen").read_text()) == sign_in


def test_geminis_temporary_home_has_the_sign_in_and_leaves_it_whole(world):
    credentials = write(world.home / ".gemini/oauth_creds.json", "mine")
    then = copying(world, "GEMINI_CLI_HOME", ".gemini/oauth_creds.json")
    ask(world, "gemini", answer_of("gemini", "Yes"), then)
    assert (world.root / "seen").read_text() == credentials.read_text() == "mine"


@pytest.mark.parametrize(
    ("agent", "file"),
    [("opencode", ".config/opencode/opencode.json"), ("gemini", ".gemini/settings.json")],
)
def test_a_config_that_cannot_be_read_sends_nothing_to_a_default_provider(world, agent, file):
    write(world.home / file, '{"model": ')
    with pytest.raises(ModelFailed, match="Cannot read"):
        ask(world, agent, answer_of(agent, "Yes"))


@pytest.fixture
def at_ten_pm(monkeypatch):
    """It is 22:00 on 31 December in UTC, and an hour later by the local clock."""
    monkeypatch.setattr(clock, "now", datetime(2030, 12, 31, 22, tzinfo=UTC).timestamp)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1")
        needs(time, "tzset")()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("said", "seconds"),
    [
        ("You've hit your 5-hour limit · resets 12:20am (UTC)", 2 * HOUR + 20 * 60 + 59),
        ("You've hit your weekly limit · resets Jan 2, 9am (Asia/Tokyo)", 26 * HOUR + 59),
        ("You've hit your limit · resets 3pm (No/Where)", HOUR),
        ("You’ve hit your usage limit. Try again at 11:30 PM.", 30 * 60 + 59),
        ("You’ve hit your usage limit. Try again at Jan 1st, 2031 12:00 PM.", 13 * HOUR + 59),
        ("You’ve hit your usage limit. Try again at Feb 31st, 2031 12:00 PM.", HOUR),
        ("Usage limit. Try again in 1 day, 2 hours and 5 minutes.", 26 * HOUR + 300),
        ("You have exhausted your capacity. Your quota will reset after 3h2m1s.", 3 * HOUR + 121),
        ("Rate limit reached. Please try again in 250ms.", 0.25),
        ("You have hit your ChatGPT usage limit (plus plan). Try again in ~42 min.", 42 * 60),
        ("Quota exhausted: it will reset at 2031-01-01 00:00:00 UTC", 2 * HOUR),
        ('{"statusCode": 429, "responseHeaders": {"retry-after": "90"}}', 90),
        ("exceeded retry limit, last status: 429", HOUR),
        ("You've run out of your included AI credits for the month.", HOUR),
    ],
)
def test_a_limit_lasts_until_the_reset_that_is_named_or_an_hour(at_ten_pm, said, seconds):
    failure = failure_from("quill", said)
    assert (type(failure), failure.seconds) == (Overloaded, seconds)


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ("prompt is too long: 429 tokens > 413 maximum", RequestRefused),
        ("429 Request too large for tokens per min: Limit 30000, Requested 52000", RequestRefused),
        ("API Error: 413 status code (no body)", RequestRefused),
        ("400 This model's maximum context length is 8192 tokens.", RequestRefused),
        ("401 Invalid key for request 429", ModelFailed),
        ("TypeError at file:///lib/cli.js:429:13", ModelFailed),
    ],
)
def test_other_complaints_are_no_limit(said, kind):
    assert type(failure_from("quill", said)) is kind
