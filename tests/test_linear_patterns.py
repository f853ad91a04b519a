"""Every regular expression takes time linear in its text. A new one is found by itself."""

import random
import re
from importlib.metadata import entry_points

import pytest

from fleet_memory.adapters.manager import load_agent
from fleet_memory.capture import intents
from fleet_memory.capture.phrases import LANGUAGES
from support import patterns
from support.transcripts import ClaudeSession

pytestmark = pytest.mark.posix("no timer can interrupt a pattern")
NOT_CHECKED = {
    "fleet_memory/configedit/": "reads only configs that have parsed",
    "fleet_memory/sync/remotes/git": "reads only git's error message",
    "fleet_memory/core/secret_context.py": "reads a short window around each value",
    "fleet_memory/app/guards.py": "reads a guard's pattern, of 200 characters at most",
    "fleet_memory/core/call_patterns.py": "reads a guard's pattern",
    "fleet_memory/core/tool_calls.py:_PATH": "reads words of under 300 characters",
}
_SCRIPTS = "Remember that x. No, never do it. Go on. 请记住。覚えておいて。"


def uses():
    def read_prompts():
        intents._clause_pattern.cache_clear()
        for prompt in (_SCRIPTS, *_SCRIPTS.split(". ")):
            intents.intent_in(prompt)
            intents.takeover_in(prompt, ["agent"])
        for language in LANGUAGES:
            for wording in language:
                intents._clause_pattern(wording, language.lead)

    found = patterns.used_by(read_prompts) | patterns.in_source()
    for plugin in entry_points(group="fleet_memory"):
        if agent := load_agent(plugin.name):
            for pattern in vars(agent.dialect.failures).values():
                found[patterns.Use(re.compile(pattern), "finditer")] = plugin.name
    return {use: at for use, at in found.items() if not at.startswith(tuple(NOT_CHECKED))}


@pytest.mark.parametrize(
    ("seeds", "most"), [(1, 4), pytest.param(4, 400, marks=pytest.mark.slow)], ids=["quick", "all"]
)
def test_no_pattern_is_superlinear(seeds, most):
    found, slow = uses(), []
    assert len(found) > 400
    for use, where in found.items():
        texts = {
            each for seed in range(seeds) for each in patterns.hostile_texts(use.pattern, seed)
        }
        chosen = random.Random(0).sample(sorted(texts), min(len(texts), most))
        if worst := next((each for each in chosen if patterns.is_superlinear(use, *each)), None):
            slow.append(f"{where}: {use.pattern.pattern[:150]!r} on {worst}")
    assert not slow, "\n".join(slow)


@pytest.mark.slow
@pytest.mark.parametrize("pattern", [r"\s*,", r"<a>.*?</a>", r"^(?:\w+ ?)*;"])
def test_the_check_finds_a_slow_pattern(pattern):
    use = patterns.Use(re.compile(pattern), "finditer")
    texts = (each for seed in range(4) for each in patterns.hostile_texts(use.pattern, seed))
    assert any(patterns.is_superlinear(use, *each) for each in texts)


@pytest.mark.parametrize(
    ("start", "part", "times", "end"), [("a", ", if you can", 48, ""), ("", ".", 19_000, "a")]
)
def test_a_hostile_prompt_costs_its_hook_little_more_than_prose(on_world, start, part, times, end):
    session = ClaudeSession(on_world, first_prompt="")
    prose = "The tests pass again, so we can ship it. " * 480
    usual = patterns.cpu_seconds(lambda: session.types(prose), 60)
    limit = 5 * usual + 0.5
    assert patterns.cpu_seconds(lambda: session.types(start + part * times + end), limit) < limit
