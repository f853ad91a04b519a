"""Our command inside an agent, which the prompt hook answers without the model."""

from collections.abc import Sequence

from fleet_memory.app.hooks.call import HookCall
from fleet_memory.app.memories import Memories, pin_outcome
from fleet_memory.app.sessions import account_lines, account_of
from fleet_memory.core.errors import FAILURES, InvalidInput, NotAllowed, NotFound, describe
from fleet_memory.core.records import ActivityKind, Revision, Session
from fleet_memory.core.text import printable
from fleet_memory.policy.view import View
from fleet_memory.recall.hybrid import Searcher
from fleet_memory.recall.index_layout import index_line
from fleet_memory.recall.search import Query, search
from fleet_memory.store.principal import OWNER

_USAGE = "list [WORDS], pin NAME, unpin NAME, forget NAME, undo [NAME]"
_LISTED = 30
_CHANGES = (ActivityKind.SAVE, ActivityKind.CAPTURE, ActivityKind.FORGET, ActivityKind.COMMAND)
_UNATTENDED = "Only a person's own command changes memories, and this run is unattended."
_TIMEOUT = 5.0


def answer_command(call: HookCall, words: Sequence[str]) -> str:
    """Carry out the command, and return what the user is shown."""
    verb, name = "".join(words[:1]).lower(), " ".join(words[1:]).strip("\"'")
    call.store.set_timeout(_TIMEOUT)
    try:
        View(call.store, call.principal).require("read")
        if not verb:
            session = Session(call.session, call.agent, launch=call.launch_id)
            lines = list(account_lines(account_of(call.store, session)))
            lines = lines or ["This session was given nothing, and saved nothing."]
            lines.append(f"Also: {call.dialect.command} {_USAGE}")
        elif verb == "list":
            lines = _list_memories(call, name)
        else:
            lines = [_change_memory(call, verb, name)]
    except FAILURES as error:
        lines = [describe(error)]
    return printable("\n".join(lines))


def _list_memories(call: HookCall, query: str) -> list[str]:
    if query:
        searcher = Searcher(call.store, call.principal, call.env)
        found = search(searcher, Query(query, _LISTED)).memories
    else:
        found = View(call.store, call.principal).memories(limit=_LISTED + 1)
    lines = [index_line(each) for each in found[:_LISTED]] or ["No memories."]
    return lines + ["There are more. Add some words to search."] * len(found[_LISTED:])


def _change_memory(call: HookCall, verb: str, name: str) -> str:
    if verb not in ("pin", "unpin", "forget", "undo") or not (name or verb == "undo"):
        raise InvalidInput(f"Write {call.dialect.command} alone, or with {_USAGE}.")
    if not call.is_attended:
        raise NotAllowed(_UNATTENDED)
    memories = Memories(call.store, call.principal)
    if verb == "undo":
        change = _last_change(call, memories, name)
        memory = _as_user(call).undo(change)
        done = f"Undid the {change.action} of {memory.name}."
    else:
        memory, user = memories.to_change(name), _as_user(call)
        memory = user.forget(memory.id) if verb == "forget" else user.pin(memory.id, verb == "pin")
        done = f"Forgot {memory.name}." if verb == "forget" else pin_outcome(memory)
    call.activity.record(ActivityKind.COMMAND, [memory.id])
    return f"{done} `{call.dialect.command} undo` takes that back."


def _as_user(call: HookCall) -> Memories:
    """Return the memories as the user changes them, within what this session may do."""
    own = call.principal
    user = OWNER._replace(checkout=own.checkout, thread=own.thread, permissions=own.permissions)
    return Memories(call.store, user._replace(in_agents_shell=True))


def _last_change(call: HookCall, memories: Memories, name: str) -> Revision:
    if name:
        return memories.history(name)[-1]
    ids = [id_ for e in call.activity.events() if e.kind in _CHANGES for id_ in e.memory_ids]
    if not ids:
        raise NotFound("This session has changed nothing. Name a memory to undo its last change.")
    (change,) = call.store.records.latest_revisions(1, of=ids[-1])
    if change.author.session not in ("", call.session):
        cause = f"Another session has changed {change.content.name} since."
        raise InvalidInput(f"{cause} Name it to undo that change.")
    return change
