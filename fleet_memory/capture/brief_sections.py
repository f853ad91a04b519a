"""What a brief says of a conversation, chosen by its structure and working back from its end."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from fleet_memory.adapters import transcripts as said
from fleet_memory.capture.brief_layout import Item, Section, excerpt
from fleet_memory.capture.intents import says_something, takeover_in
from fleet_memory.capture.past_work import Work
from fleet_memory.capture.progress import WorkProgress
from fleet_memory.capture.turns import Turn, turns_of
from fleet_memory.core.archive_records import ConversationEntry
from fleet_memory.core.paths import without_root
from fleet_memory.core.text import first_few
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.working_tree import git_state
from fleet_memory.store.conversations import is_a_cut

Screen = Callable[[str], str]
"""Masks a text from outside the logged messages. It gives "" for one that must not be quoted."""
_MARKS = {"completed": "[x]", "in_progress": "[~]"}
_MOST_TURNS, _MOST_HAPPENINGS, _MOST_REPORTS, _MOST_DONE, _MOST_FILES = 200, 60, 4, 5, 25
_MOST_AFTERWORDS = 3
_RECENT_ANSWERS = ((1_500, 150), (700, 50), (400, 0))
"""The most and the least tokens for the answers before the last turn, the latest first."""
_CHAPTER = re.compile(r"(?m)^(?=#{1,3} |\d{1,2}\. |<\w+>$)")
_FENCED = re.compile(r"(?m)^[ \t]*```[^`\n]*\n(?:[^`\n]*\n){6,}+[ \t]*```$")
"""A long block of code. A short one is often a command that matters."""


def sections_of(chain: Sequence[Work], agents: Sequence[str], screen: Screen) -> Iterator[Section]:
    turns = turns_of(chain)[-_MOST_TURNS:]
    if not turns:
        return
    progress, folder = WorkProgress(turns), chain[-1].conversation.folder
    checkout = find_checkout(Path(folder))

    def short(text: str) -> str:
        return without_root(without_root(text, str(checkout.worktree)), folder)

    def items(texts: Iterable[str], most: int, least: int) -> list[Item]:
        return [Item(short(each), most, least) for each in map(screen, texts) if each]

    latest, origin = _task_in_hand(turns, agents)
    yield Section("Goal", list(_goal(turns, origin, latest)), 6)
    yield Section("The last turn", list(_last_turn(turns[-1], progress, items)), 8, True)
    done = [each for each in progress.todos if each.status == "completed"][-_MOST_DONE:]
    todos = [each for each in progress.todos if each.status != "completed"]
    lines = (f"- {_MARKS.get(each.status, '[ ]')} {each.text}" for each in (*todos, *done))
    yield Section("To do ([~] is under way)", items(lines, 50, 20) if todos else [], 3)
    if failure := progress.failure:
        # Masked before it is cut, so that no credential loses the start that gives it away.
        ending = screen(failure.output[-200_000:]).strip()[-800:]
        since = ["(Files were edited since, and it was not run again.)"] * failure.has_edits_after
        if failure.was_retried:
            since = ["(It ran again with its exit code hidden, so it may be fixed by now.)"]
        yield Section("Open failure", items([f"$ {failure.command}", ending, *since], 200, 40), 2)
    yield Section("Plan", _chapters(screen(progress.plan), short), 3 if progress.plan_is_old else 6)
    reports = [each for turn in turns[max(origin - 1, 0) :] for each in _reports(turn)]
    yield Section("Subagents' conclusions", items(reports[-_MOST_REPORTS:], 600, 60), 3, True)
    summaries = (e for work in chain for _, e in work.steps if isinstance(e, said.Summarised))
    summary = "".join(screen(each.text) for each in list(summaries)[-1:])
    yield Section("The agent's summary of its earlier work", _chapters(summary, short), 8, True)
    yield Section("Earlier turns, oldest first", list(_earlier(turns[:-1], origin)), 10, True)
    files = (f"- {each}" for each in progress.files[:_MOST_FILES])
    yield Section("Files changed, the latest first", items(files, 40, 40), 1)
    if checkout.git_dir:
        yield Section("Git, as it is now", items(git_state(checkout)[:40], 40, 40), 2)


def _task_in_hand(turns: Sequence[Turn], agents: Sequence[str]) -> tuple[int, int]:
    """Return the latest turn about the task, and the turn whose request says what the task is."""
    latest = len(turns) - 1
    if turns[-1].is_answered:  # the last few may be questions on the side
        latest = max((at for at, each in enumerate(turns) if each.is_a_task), default=latest)
    origin = latest
    while origin and (turns[origin].is_a_reply or takeover_in(turns[origin].words, agents)):
        before = turns[origin - 1]
        is_finished = before.has_edits and before.is_answered
        if is_finished and says_something(turns[origin].words, agents):
            break
        origin -= 1
    return latest, origin


def _goal(turns: Sequence[Turn], origin: int, latest: int) -> Iterator[Item]:
    yield Item(turns[origin].request, 1_200, 150)
    if latest != origin:
        yield Item(f"Then, most recently: {turns[latest].request}", 100, 40)
    if turns[latest].is_a_reply and latest and (messages := turns[latest - 1].messages):
        yield Item(f"(That replied to: …{messages[-1][-300:].partition(' ')[2]})", 100)
    if turns[latest].is_answered:
        yield Item("(The agent has answered this. See below for what is left.)", 20, 20)
    for turn in turns[latest + 1 :][-_MOST_AFTERWORDS:]:  # it may call the task off
        yield Item(f"Said since, which took no work yet: {turn.words}", 80, 30)


def _last_turn(
    turn: Turn, progress: WorkProgress, items: Callable[[Iterable[str], int, int], list[Item]]
) -> Iterator[Item]:
    yield Item(f"user: {turn.words}", 60, 30)
    shown, edited, last_message = list[Item](), list[str](), "".join(turn.messages[-1:])
    for each in turn.happenings:
        if isinstance(each, said.Edited) and each.call not in progress.failed:
            shown = (
                shown[:-1] if edited and shown and shown[-1].text.startswith("(edited") else shown
            )
            edited = list(dict.fromkeys([*edited, each.path]))
            shown += items([f"(edited {first_few(edited, 4)})"], 60, 20)
        elif isinstance(each, said.Ran) and each.command:
            outcome = "failed" if each.call in progress.failed else "ran"
            outcome = "not allowed to run" if each.call in progress.refused else outcome
            shown, edited = shown + items([f"({outcome}: {each.command})"], 50, 20), []
        elif isinstance(each, ConversationEntry) and each.role == "assistant":
            room = (1_200, 150) if each.text == last_message else (400, 50)
            shown, edited = [*shown, Item(f"assistant: {each.text}", *room)], []
    yield from [Item("(earlier steps are left out)", 12, 12)] * (len(shown) > _MOST_HAPPENINGS)
    yield from shown[-_MOST_HAPPENINGS:]
    if not turn.is_answered:
        entries = (each for each in turn.happenings if isinstance(each, ConversationEntry))
        calls = (each for each in entries if each.role == "tool" and not is_a_cut(each))
        call = "".join(f" Its last tool was {e.text.partition(': ')[0]}." for e in list(calls)[-1:])
        yield Item(f"(The turn was cut off here.{call})", 40, 40)


def _earlier(turns: Sequence[Turn], origin: int) -> Iterator[Item]:
    for at, turn in enumerate(turns):
        age = len(turns) - 1 - at
        yield Item(f"user: {'(the goal)' if at == origin else turn.words}", 400, 60)
        if messages := turn.messages:
            is_replied_to = any(each.is_a_reply for each in turns[at + 1 : at + 2])
            room = (
                _RECENT_ANSWERS[age]
                if age < len(_RECENT_ANSWERS)
                else (250 if is_replied_to else 160, 0)
            )
            speaker = "assistant" if turn.is_answered else "assistant, before it was interrupted"
            yield Item(f"{speaker}: {_FENCED.sub('[code]', messages[-1])}", *room)


def _reports(turn: Turn) -> Iterator[str]:
    reports = (each.text for each in turn.happenings if isinstance(each, said.Reported))
    return (f"- {_FENCED.sub('[code]', each)}" for each in reports if each)


def _chapters(text: str, short: Callable[[str], str]) -> list[Item]:
    """Return a long document by its parts, so that cutting it leaves something of each."""
    parts = [each for each in _CHAPTER.split(_FENCED.sub("[code]", short(text))) if each.strip()]
    return [Item(excerpt(each, 1_000), 600, 40) for each in parts]
