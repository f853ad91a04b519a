"""Making a memory a guard, which stops a matching tool call once."""

import re
from collections.abc import Sequence

from fleet_memory.app.memories import closed_projects, memories_here
from fleet_memory.app.saving import Saved
from fleet_memory.core import call_patterns
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.properties import values_of
from fleet_memory.core.shell_syntax import split_commands
from fleet_memory.core.text import shorten
from fleet_memory.core.tool_calls import ToolCall
from fleet_memory.platform import terminal
from fleet_memory.platform.terminal import is_built_in
from fleet_memory.runtime import Runtime
from fleet_memory.store.guards import Guard as Guard

_REGULAR_EXPRESSION = re.compile(
    r"^\^|\$$|\\[sbwd.]|\.[*+]-|\s\.[*+]\s|\w\|[\w-]|\w/-|\s\(-|^/.* .*/$"
)
_PROSE_WITHIN = {"to", "the", "into", "without"}
_PROSE = {"never", "don't", "dont", "do", "no", "not", "any", "avoid", "stop", "block"}


def list_guards(runtime: Runtime) -> list[Guard]:
    records, guards = runtime.store.records, runtime.store.guards
    found = ((records.get(id_), patterns) for id_, patterns in guards.patterns().items())
    in_force = (Guard(r.memory, patterns) for r, patterns in found if r and guards.is_in_force(r))
    closed = closed_projects(runtime)
    return [each for each in in_force if each.memory.scope_ref not in closed]


def guard_patterns(runtime: Runtime) -> dict[str, list[str]]:
    """Return the patterns of each guard, by its memory's id."""
    return runtime.store.guards.patterns()


def hand_guard_on(runtime: Runtime, old: Memory, new: Memory) -> Guard:
    """Have a memory stop what another did, beside what it stops already, and end the other."""
    patterns = guard_patterns(runtime)
    guard = make_guard(runtime, new.id, [*patterns.get(new.id, ()), *patterns[old.id]], None)
    remove_guard(runtime, old.id, None)
    return guard


def ended_guards(saved: Saved) -> list[str]:
    """Return a line for each guard that a save has ended, with the command that moves it."""
    return moving_lines(saved.ended, saved.memory.name)


def moving_lines(ended: Sequence[Guard], successor: str) -> list[str]:
    return [
        f"{old.name} was a guard, and no longer stops {', '.join(patterns)}. To have "
        f"{successor} stop that: " + terminal.join(["fleet-memory", "guard", successor, *patterns])
        for old, patterns in ended
    ]


def make_guard(runtime: Runtime, name: str, patterns: Sequence[str], scope: Scope | None) -> Guard:
    """Make a memory a guard for these patterns, else for a teammate's, else for its triggers."""
    runtime.require_the_user("sets a guard")
    memory = memories_here(runtime).to_change(name, scope)
    if any(memory.validity):
        step = "Take its limits off with `fleet-memory patch`, and name a folder in the pattern."
        raise InvalidInput(f"A guard always holds, and {memory.name!r} does not. {step}")
    offered = runtime.store.guards.offers().get(memory.id, [])[1:]
    typed = patterns or offered or values_of(memory.properties, "triggers")
    for text in typed:
        refuse_secret(text, "The pattern", "patterns")
    if not (chosen := call_patterns.read_patterns(typed)):
        message = "Name a command or a path for it to stop, such as 'git push --force'."
        raise InvalidInput(message).at("patterns")
    for pattern in chosen:
        if fault := _fault_of(pattern):
            raise InvalidInput(f"{shorten(pattern, 60)!r} {fault}").at("patterns")
    if len(chosen) > call_patterns.MOST_PATTERNS:
        message = f"A guard has at most {call_patterns.MOST_PATTERNS} patterns."
        raise InvalidInput(message).at("patterns")
    return _set(runtime, memory, chosen)


def _fault_of(pattern: str) -> str:
    """Return why a pattern would not stop what its writer most likely means, or ""."""
    if len(pattern) > call_patterns.LONGEST_PATTERN or not pattern.isprintable():
        return f"is not one line of at most {call_patterns.LONGEST_PATTERN} characters."
    if _REGULAR_EXPRESSION.search(pattern):
        return "has signs that no command has. Give each command or path by itself, with * at most."
    first, *rest = pattern.split()
    if rest and len(split_commands(pattern)) != 1:
        return "is not one command or one path."
    is_a_capitalised_word = rest and re.fullmatch("[A-Z][a-z]+:?", first)
    if first[0] == "-" or first.lower() in _PROSE or is_a_capitalised_word:
        return "does not begin with a program. Give the command alone, such as 'git push --force'."
    if _PROSE_WITHIN.intersection(rest):
        return "reads as a sentence. Give the command as it is typed, such as 'git push main'."
    return "" if example_of(pattern) else "fits no call. Give a command's words, or a path."


def example_of(pattern: str) -> str:
    """Return a call that a pattern is seen to stop, or "" if there is none."""
    plain = re.sub(r"\*+", "x", pattern.removesuffix("*") or "*").replace("?", "x")
    if re.match(r"\S*[/.*]|[A-Z]", pattern) and not re.match(r"\./\S+ ", pattern):
        path = f"{plain}file" if plain.endswith("/") else plain
        if ToolCall.on_files("Edit", [path], "/", "").matches(pattern):
            return f"a call on the file {path}"
    return f"`{plain}`" if ToolCall.of_command(plain, "/", "").matches(pattern) else ""


def advice_on(runtime: Runtime, guard: Guard, earlier: Sequence[Guard]) -> list[str]:
    """Return what a new guard stops and what it does not, given the guards before the change."""
    lines = [f"For example, it stops {' and '.join(map(example_of, guard.patterns))}."]
    before = (each for old in earlier if old.memory.id == guard.memory.id for each in old.patterns)
    if dropped := [each for each in before if each not in guard.patterns]:
        lines.append(f"It no longer stops {', '.join(dropped)}. Name all its patterns at once.")
    programs = (each.split()[0] for each in guard.patterns if re.match(r"[\w-]+ ", each))
    if unknown := [each for each in dict.fromkeys(programs) if not _exists(runtime, each)]:
        lines.append(f"No program here is named {' or '.join(unknown)}, so check the wording.")
    if others := call_patterns.other_spellings(guard.patterns):
        command = terminal.join(
            ["fleet-memory", "guard", guard.memory.name, *guard.patterns, *others]
        )
        missed = " or ".join(f"`{each}`" for each in others)
        lines.append(f"It does not stop {missed}. To add that: {command}")
    return lines + ["Its team is offered the guard too."] * bool(guard.memory.scope_ref.team)


def remove_guard(runtime: Runtime, name: str, scope: Scope | None) -> Guard:
    runtime.require_the_user("ends a guard")
    return _set(runtime, memories_here(runtime).kept_or_trashed(name, scope), [])


def _set(runtime: Runtime, memory: Memory, patterns: list[str]) -> Guard:
    runtime.store.guards.set(memory.id, patterns, memory.content.claim_hash * bool(patterns))
    return Guard(memory, patterns)


def _exists(runtime: Runtime, program: str) -> bool:
    return is_built_in(program) or bool(runtime.machine.which(program))
