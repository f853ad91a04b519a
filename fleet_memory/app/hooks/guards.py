"""Stopping a tool call that one of the user's guards fits."""

import json
import os
from pathlib import Path

from fleet_memory.app.hooks.call import HookCall, Reply
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Content, Memory, ScopeRef
from fleet_memory.core.records import ActivityKind, State
from fleet_memory.core.text import printable, storable, tokens_in
from fleet_memory.core.tool_calls import ToolCall
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.home import named_user_home
from fleet_memory.platform.scratch import has_mark, leave_mark
from fleet_memory.policy.view import View
from fleet_memory.recall.frame import CLOSE, GUARD_STOPPED, OPEN
from fleet_memory.recall.pack_text import entry_for

_STOPPED = (
    f"{OPEN}{GUARD_STOPPED} If the call is right in spite of it, make the very same call again and "
    "it will go through.\n"
)
_NOT_THE_USERS = "The text that the user agreed to cannot be shown. Ask them about this call."
_SUPERSEDED = "The user has not ended the superseded guard. Ask them which memory holds.\n"
_MOST_FOLDERS = 20


def stop_if_guarded(hook: HookCall, call: ToolCall) -> Reply | None:
    """Return the reply that stops a call, the first time that a guard fits it."""
    guards = _guards(hook, call) if hook.dialect.replies.refusal else []
    given = call.subject.split() if call.verb == "Run" else hook.tool_input
    call_hash = digest(json.dumps([hook.folder, given], sort_keys=True))
    activity = hook.callers_activity
    mark = digest(f"{hook.session} {storable(hook.field('subagent_id'))} {call_hash}")
    if not guards or activity.has_stopped(call_hash) or has_mark(hook.env, mark):
        return None
    share = hook.text_cap // 4 // (len(guards) + 1)
    entries = "".join(entry_for(each, None, [], share) for each in guards)
    text = _STOPPED + entries + _SUPERSEDED * any(each.successor for each in guards) + CLOSE
    ids = [*(each.id for each in guards), call_hash]
    activity.record(ActivityKind.GUARD, ids, tokens_in(text), subject=hook.gist_to_keep(call))
    if not (hook.session and hook.store.persistent and activity.has_stopped(call_hash)):
        leave_mark(hook.env, mark)  # the repeat must pass all the same
    names = ", ".join(
        each.name + printable(f" (superseded by {each.successor})") * bool(each.successor)
        for each in guards
    )
    return Reply(notice=f"fleet-memory stopped a call for the guard {names}.", refusal=text)


def fitting_guards(hook: HookCall, call: ToolCall) -> list[str]:
    """Return the ids of the guards with a pattern that fits, wherever they apply."""
    patterns, home = hook.store.guards.patterns().items(), named_user_home(hook.env) or "~"
    return [id_ for id_, own in patterns if any(call.matches(each, home) for each in own)]


def _guards(hook: HookCall, call: ToolCall) -> list[Memory]:
    """Return the memories of the guards that stop a call, each with the user's own text."""
    store, guards, found = hook.store, hook.store.guards, list[Memory]()
    if not (ids := fitting_guards(hook, call)):
        return found
    principal, scope_refs = hook.principal._replace(subagent=hook.subagent), _scope_refs(hook, call)
    for record in filter(None, map(store.records.get, ids)):
        # A file that was just renamed must not open a gap.
        record = next(iter(store.verified([record])), record)
        memory = record.memory
        is_hidden = not principal.is_offered(memory)
        if is_hidden and (
            not store.records.last_changer(memory).member or guards.is_by_the_user(memory)
        ):
            continue  # a teammate's limit hides the text, but lifts no guard
        if store.guards.is_in_force(record) and memory.scope_ref in scope_refs:
            text = guards.agreed_text(guards.all()[memory.id], memory)
            memory = memory._replace(rule=True)
            if text is None or is_hidden or record.state is State.WITHHELD:
                text = Content("guard" if is_hidden else memory.name, _NOT_THE_USERS, "")
            # Without what agents have said about it.
            memory = memory._replace(name=text.name, description=text.description, body=text.body)
            successor = None if is_hidden else memory.successor
            found.append(memory._replace(suspect=(), disputed=False, successor=successor))
    return found


def _scope_refs(hook: HookCall, call: ToolCall) -> set[ScopeRef]:
    """Return the scopes of where the session is, where it began, and where the call works."""
    store, principal = hook.store, hook.principal
    if not (scope_refs := set(View(store, principal).scope_refs())):
        return scope_refs
    session = store.sessions.get(hook.session, hook.agent)
    named = (*call.folders, *call.paths[:_MOST_FOLDERS])
    folders = set(call.on_disk(named, named_user_home(hook.env) or "~"))
    for folder in folders | ({session.folder} if session and session.folder else set()):
        if nearest := next(filter(os.path.isdir, (Path(folder), *Path(folder).parents)), None):
            there = principal._replace(checkout=find_checkout(nearest))
            scope_refs.update(View(store, there).scope_refs())
    return scope_refs
