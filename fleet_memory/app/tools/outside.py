"""Tool calls from agents that are not on this machine, each under its grant."""

import threading

from fleet_memory.app.lifecycle import adopt_hand_edits, follow_up
from fleet_memory.app.tools.memories import Arguments, ToolOutcome, Tools
from fleet_memory.app.tools.replies import with_project_advice
from fleet_memory.app.tools.session import ACTIONS
from fleet_memory.core.errors import InvalidInput, NotAllowed
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.core.settings import Settings
from fleet_memory.platform.checkout import Checkout
from fleet_memory.policy.gate import Gate
from fleet_memory.policy.grants import Grant
from fleet_memory.policy.lookup import candidates
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_UNSEEN = "nothing shows what an outside caller has read, and its grant is not trusted"


class OutsideCalls:
    def __init__(self) -> None:
        self._gates: dict[str, Gate] = {}
        self._writing = threading.Lock()

    def call(self, runtime: Runtime, grant: Grant, tool: str, given: Arguments) -> str:
        store, settings = runtime.store, runtime.settings
        wants_talk = tool == "memory_history" or given.get("among") == "conversations"
        if wants_talk and not grant.conversations:
            advice = "Its owner can give one that does."
            raise NotAllowed(f"This grant does not cover conversations. {advice}")
        principal, action = _principal(grant, settings, given), ACTIONS.get(tool, "read")
        View(store, principal).require(action, given.get("scope", ""))
        adopt_hand_edits(runtime, scan=False)

        def tools(principal: Principal) -> Tools:
            return Tools(store, principal, runtime.env, settings.read_seconds, lambda: False)

        if action == "read":
            outcome: ToolOutcome = getattr(tools(principal), tool)(given)
            store.activity(principal.author.agent).record(outcome.kind, outcome.memory_ids)
            if "project" in given or tool not in ("memory_index", "memory_search"):
                return outcome.text
            has_found, remotes = bool(outcome.memory_ids), _readable_remotes(store, principal)
            return with_project_advice(tool, outcome.text, has_found, remotes)
        with self._writing:
            gate = self._gates.setdefault(grant.id, Gate(principal.agent, {}, is_sealed=False))
            principal = gate.admit(store, principal, settings, {}, 1 + len(given.get("more", ())))
            is_free = grant.trusted or principal.hold or settings.approval == "never"
            if not (is_free or action == "feedback") and _is_wide_change(store, principal, given):
                principal = principal._replace(hold=_UNSEEN)
            outcome = getattr(tools(principal), tool)(given)
            gate.note_changes(outcome.changes)
        follow_up(runtime)
        return str(outcome.text)


def _readable_remotes(store: Store, principal: Principal) -> list[str]:
    """Return the git remote of each project with memories that the caller may read."""
    if principal.permissions.refusal("read", Scope.PROJECT):
        return []
    remotes = []
    for project in (each for each in store.projects.all() if not each.excluded):
        scopes = [ScopeRef(Scope.PROJECT, id_) for id_ in store.projects.with_shared([project.id])]
        if store.records.count(scopes, principal.names, most=1):
            remotes += store.projects.remotes(project.id)[:1]
    return remotes


def _is_wide_change(store: Store, principal: Principal, given: Arguments) -> bool:
    """Return whether a change is to user or team scope, which reach beyond one project."""
    scopes = set()
    for each in (given, *given.get("more", ())):
        named = Scope(each["scope"]) if each.get("scope") else None
        found = candidates(store, principal, each.get("name", ""), named)
        scopes |= {named, *(record.memory.scope for record in found)}
    return not scopes.isdisjoint((Scope.USER, Scope.TEAM))


def _principal(grant: Grant, settings: Settings, given: Arguments) -> Principal:
    """Return the principal of a remote caller, limited by its grant and the settings.

    It has no session: several callers may share a token, and must not overwrite one another.
    """
    agent, allowed = f"outside:{grant.name}", settings.outside_access
    limit = settings.permissions(agent).narrowed(grant.access, "its grant")
    limit = limit.narrowed(allowed, "the `outside_access` setting")
    if not grant.conversations:
        limit = limit._replace(rules=(*limit.rules, "history"))
    if "project" not in given:
        if given.get("scope", "user") != "user":
            raise InvalidInput(f"Scope {given['scope']} needs `project`, the git remote's URL.")
        return Principal(agent, permissions=limit)
    checkout = Checkout.elsewhere(given["project"])
    refuse_secret(checkout.remote, "The project")
    return Principal(agent, checkout, permissions=limit)
