"""Finding out whether and how to answer a hook's event."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fleet_memory.app.hooks.call import HookCall, Reply
from fleet_memory.app.hooks.events import HANDLERS
from fleet_memory.core import clock
from fleet_memory.core.dialect import Dialect, has_signed
from fleet_memory.core.errors import FAILURES
from fleet_memory.core.hook_events import PROBE_FIELD, HookEvent
from fleet_memory.core.own_agents import PROTOCOL, is_own_agent
from fleet_memory.core.text import storable
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.files import inode_of
from fleet_memory.platform.home import Home
from fleet_memory.platform.worker import wake_worker
from fleet_memory.store import meta
from fleet_memory.store.store import Store

_LOCK_TIMEOUT = 0.05
_SEEN_EVERY = 60
_kept: dict[object, tuple[object, Store]] = {}
"""The worker's open store for each home, with the inode of the database that it opened."""
_Route = tuple[Dialect, HookEvent | None, HookCall | None]
"""A hook's dialect, its event, and the call unless this hook is to stay silent."""


def handle_event(
    home: Home,
    env: Mapping[str, str],
    agent: str,
    name: str,
    payload: Mapping[str, Any],
    options: Mapping[str, str],
    in_worker: bool,
    closes: bool = False,
) -> tuple[Dialect, Reply]:
    """Return the reply to an event, with the dialect that it is to be given in.

    `closes` is for a process that goes on afterwards, and does not keep the store.
    """

    def route(store: Store) -> _Route:
        """Work out whose hook this is, and whether it answers."""
        saved = store.get(meta.DIALECTS)  # only those that are needed are decoded
        if is_own_agent(agent, saved):
            from fleet_memory.app.hooks.own_agents import note_unwatched, own_call

            call = own_call(store, agent, name, payload, env)
            if not (is_on := store.switch.desired().allows(agent)):
                note_unwatched(call)
            return PROTOCOL, call.event.ours, call if is_on else None
        own = dialect = Dialect.from_json(saved[agent]) if agent in saved else Dialect()
        event = own.event(name)
        # Variables are inherited, so they prove nothing where the agent has set its own.
        variables = {} if own.pid_variable in env else env
        others = (each for each in saved if each != agent)
        # Another agent may be running this agent's hook.
        guest = next((each for each in others if has_signed(saved[each], payload, variables)), "")
        if guest:
            if store.switch.is_hooked_in(guest):
                return own, None, None  # its own hook fires too
            dialect = Dialect.from_json(saved[guest])
        call = HookCall(store, guest or agent, dialect, payload, env, options, event)
        return own, event.ours, call if store.switch.desired().allows(call.agent) else None

    try:
        with _store_for_hook(home, in_worker, closes) as store:
            if store.is_behind_its_files:  # catching up may outlast the hook's time
                if stopped := _guard_without_database(home, route):
                    return stopped
                store.catch_up_with_files()
            return _handle(store, env, route(store))
    except FAILURES:
        if stopped := _guard_without_database(home, route):
            return stopped
        raise


def notice_without_store(agent: str, text: str) -> str:
    """Return a reply that tells the user something, when the saved dialects cannot be read."""
    from fleet_memory.adapters.manager import load_agent

    adapter = load_agent(agent)
    return adapter.dialect.replies.only_notice(text) if adapter else ""


def _guard_without_database(
    home: Home, route: Callable[[Store], _Route]
) -> tuple[Dialect, Reply] | None:
    """Return the reply that stops a call, if the files alone show that a guard fits it."""
    from fleet_memory.app.hooks.guards import fitting_guards, stop_if_guarded
    from fleet_memory.app.hooks.tool_calls import tool_call
    from fleet_memory.store.stand_in import StandIn

    with StandIn(home) as store:
        own, event, hook = route(store)
        call = tool_call(hook) if hook and event is HookEvent.BEFORE_TOOL else None
        if not (hook and call and (ids := fitting_guards(hook, call))):
            return None
        store.load(ids)
        reply = stop_if_guarded(hook, call)
        return (own, reply) if reply else None


def _handle(store: Store, env: Mapping[str, str], route: _Route) -> tuple[Dialect, Reply]:
    own, event, call = route
    if event is None or call is None:
        if event is HookEvent.SESSION_START and store.switch.has_unfinished_work():
            wake_worker(store.home, env)
        return own, Reply()
    if token := call.payload.get(PROBE_FIELD):
        return own, Reply(token)
    if event is not HookEvent.SESSION_START:
        call = _follow_session(call)
    if own.is_ours:
        from fleet_memory.app.hooks.own_agents import answer

        return own, answer(call, HANDLERS[event])
    return own, HANDLERS[event](call)


def _follow_session(call: HookCall) -> HookCall:
    """Keep a session's record up to date, since it may change its branch at any call.

    Return the call with the others in its working tree, which the same query gives.
    """
    session, others = call.store.sessions.with_others(call.session, call.agent)
    if session and session.folder:
        transcript = "" if call.field("subagent_id") else storable(call.transcript)
        checkout = find_checkout(Path(session.folder))
        now = session._replace(
            branch=checkout.branch,
            transcript=transcript or session.transcript,
            worktree=call.worktree_on_record(checkout),
            seen=session.seen if clock.is_recent(session.seen, _SEEN_EVERY) else clock.now(),
        )
        if now != session:
            call.store.sessions.note(now)
    return call._replace(others=others)


@contextlib.contextmanager
def _store_for_hook(home: Home, in_worker: bool, closes: bool) -> Iterator[Store]:
    """Yield an open store. The worker keeps one for its next hook, with warm pages and queries.

    A hook's own process leaves it open too: closing would checkpoint it on the agent's time.
    """
    key, inode = (home.root, home.user_home), inode_of(home.state)
    store = _take_kept(key, inode) if in_worker else None
    with contextlib.ExitStack() as closing:
        if store:
            closing.enter_context(store).set_timeout(_LOCK_TIMEOUT)
            store.recover()
        else:
            store = Store(home, create=False, timeout=_LOCK_TIMEOUT, catches_up=False)
            closing.enter_context(store)
        yield store
        kept = (inode, store)
        if closes:
            return
        if not in_worker or (not store.is_copy and _kept.setdefault(key, kept) is kept):
            closing.pop_all()


def _take_kept(key: object, inode: object) -> Store | None:
    """Return the kept store, or close it if its database has been replaced since."""
    opened, store = _kept.pop(key, (None, None))
    if store and opened != inode:
        store.close()
        return None
    return store
