"""The implementation of each memory tool. Results are compact text."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from fleet_memory.app.links import neighbours
from fleet_memory.app.memories import Memories
from fleet_memory.app.saving import Draft, Saved
from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.filters import Filters
from fleet_memory.core.memory import DEFAULT_RELATION, UNCHECKED, Link, Memory, Scope
from fleet_memory.core.paging import DEFAULT_LIMIT
from fleet_memory.core.patch import Edit
from fleet_memory.core.records import ActivityKind
from fleet_memory.core.text import shorten
from fleet_memory.recall.duplicate_hint import DuplicateHint
from fleet_memory.recall.frame import inert, warning
from fleet_memory.recall.hybrid import Timeouts
from fleet_memory.recall.index_layout import index_line
from fleet_memory.recall.search import Hit, Query, search
from fleet_memory.recall.session_index import IndexLimits, session_index
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store
from fleet_memory.upkeep.feedback import give_feedback

if TYPE_CHECKING:
    from fleet_memory.app.tools.archive import ArchiveTools

# Agents shrink a result of much over 40,000 characters to a preview.
PAGE_CHARACTERS = 30_000
_INDEX_CHARACTERS = 35_000
_MOST_RESULTS = 50
_MOST_LINKS = 40
_PROPERTIES = 3_000
_MOST_CHECKED = 20

Arguments = dict[str, Any]


class ToolOutcome(NamedTuple):
    text: str
    kind: ActivityKind
    memory_ids: list[str]
    changes: int = 0


class Tools:
    def __init__(
        self,
        store: Store,
        principal: Principal,
        env: Mapping[str, str],
        read_seconds: float,
        is_automated: Callable[[], bool],
    ) -> None:
        self._is_automated = is_automated
        self._store = store
        self._principal = principal
        self._env = env
        self._timeout = Timeouts(read_seconds / 3, read_seconds * 2 / 3, read_seconds / 4)
        self._memories = Memories(store, principal)

    def memory_index(self, _: Arguments) -> ToolOutcome:
        """Return the index, with pinned memories in full if no hook gave the session one."""
        activity = self._store.activity(self._principal.session)
        limits, whole = IndexLimits(PAGE_CHARACTERS, _INDEX_CHARACTERS), not activity.has_index()
        index = session_index(self._store, self._principal, limits, whole=whole)
        if self._principal.session and index.whole_ids:
            activity.record(ActivityKind.WHOLE, index.whole_ids)
        return ToolOutcome(
            index.text or "Nothing is saved yet.", ActivityKind.SEARCH, index.memory_ids
        )

    def memory_history(self, given: Arguments) -> ToolOutcome:
        return ToolOutcome(self._archive().history(given), ActivityKind.SEARCH, [])

    def memory_search(self, given: Arguments) -> ToolOutcome:
        is_narrowed = any(key in given for key in ("source", "folder", "repository", "thread"))
        among = given.get("among", "all" if is_narrowed else "memories")
        if among == "memories" and not is_narrowed:
            found = self._search_memories(given)
            hint = "" if found.memory_ids else self._elsewhere(given["query"])
            return found._replace(text=f"{found.text}{hint}")
        if among == "memories":
            raise InvalidInput("source, folder, repository and thread are not for memories.")
        passages = self._archive().search(given | {"among": among})
        if among != "all" or is_narrowed:
            return ToolOutcome(passages, ActivityKind.SEARCH, [])
        found = self._search_memories(given)
        return found._replace(text=f"{found.text}\n{passages}")

    def _elsewhere(self, query: str) -> str:
        from fleet_memory.recall.elsewhere import matches_elsewhere

        found = matches_elsewhere(self._store, self._principal, self._env, query, self._timeout)
        return (
            inert(f"\nThese do; search again with among=all to read them: {found}") if found else ""
        )

    def _archive(self) -> ArchiveTools:
        from fleet_memory.app.tools.archive import ArchiveTools  # most sessions never ask

        return ArchiveTools(
            self._store, self._principal, self._env, self._timeout, self._is_automated()
        )

    def _search_memories(self, given: Arguments) -> ToolOutcome:
        filters = Filters.parse(*map(given.get, ("type", "author", "since", "until", "tag")))
        limit = min(given.get("limit", DEFAULT_LIMIT), _MOST_RESULTS)
        query = Query(given["query"], limit, _scope(given), filters)
        found = search(self._store, self._principal, self._env, query, self._timeout)
        lines = list(map(_result, found.hits)) or ["No memory matches."]
        if found.incomplete_reason:
            lines.append(
                f"(Incomplete, so more may exist: {found.incomplete_reason}. Go on; do not retry.)"
            )
        return ToolOutcome(
            "\n".join(lines), ActivityKind.SEARCH, [memory.id for memory in found.memories]
        )

    def memory_read(self, given: Arguments) -> ToolOutcome:
        memory = self._memories.read(given["name"], _scope(given))
        start = max(given.get("offset", 0), 0)
        end = start + PAGE_CHARACTERS
        arrows = [each.arrow for each in neighbours(self._store, self._principal, memory)]
        if arrows[_MOST_LINKS:]:
            arrows[_MOST_LINKS:] = [f"and {len(arrows) - _MOST_LINKS} more"]
        lines = [_heading(memory) + warning(memory), memory.description]
        lines += [f"Properties: {line[:_PROPERTIES]}"] if (line := memory.properties_line) else []
        lines += [f"Links: {'; '.join(arrows)}"] if arrows else []
        lines += ["", memory.body[start:end]]
        lines += [f"[Cut; read on with offset {end}.]"] if len(memory.body) > end else []
        return ToolOutcome(inert("\n".join(lines)), ActivityKind.READ, [memory.id])

    def memory_save(self, given: Arguments) -> ToolOutcome:
        drafts = [
            _draft(each, _scope(given))._replace(team_wide=given.get("team_wide", False))
            for each in (given, *given.get("more", ()))
        ]
        checks = [
            DuplicateHint(self._store, self._principal, self._env, draft.description, draft.body)
            for draft in drafts[:_MOST_CHECKED]
        ]
        results = self._memories.save_all(drafts)
        lines = [_confirmation(saved) + self._replaced(saved) for saved in results]
        for at, (saved, check) in enumerate(zip(results, checks, strict=False)):
            alike = check.others_like(saved.memory) if saved.outcome == "created" else []
            if alike:
                names = " and ".join(memory.name for memory in alike)
                lines[at] += f" It closely resembles {names}: if so, update that and forget this."
        return self._changed(lines, results)

    def memory_patch(self, given: Arguments) -> ToolOutcome:
        edits = [Edit(**edit) for edit in given["edits"]]
        saved = self._memories.patch(given["name"], edits, _scope(given), given.get("revision"))
        return self._changed([_confirmation(saved)], [saved])

    def memory_feedback(self, given: Arguments) -> ToolOutcome:
        memory, verdict = self._memories.read(given["name"], _scope(given)), given["verdict"]
        give_feedback(self._store, self._principal, memory, verdict, given.get("reason", ""))
        advice = "" if verdict == "confirmed" else " If you know better, patch or forget it."
        return ToolOutcome(
            f"Noted {memory.name} as {verdict}.{advice}", ActivityKind.FEEDBACK, [memory.id], 1
        )

    def memory_forget(self, given: Arguments) -> ToolOutcome:
        memory = self._memories.forget(given["name"], _scope(given))
        if self._principal.hold:
            return self._changed([f"NOT forgotten yet: {memory.name}."], [Saved(memory, "held")])
        return ToolOutcome(
            f"Forgot {memory.name} ({memory.scope}).", ActivityKind.FORGET, [memory.id], 1
        )

    def _replaced(self, saved: Saved) -> str:
        records, memory = self._store.records, saved.memory
        absorbed = (
            records.get(id_) for at, id_ in records.merged_into(memory.id) if at == memory.revision
        )
        names = [each.memory.name for each in absorbed if each and saved.outcome != "unchanged"]
        return f" It replaces the captured {', '.join(names)}." if names else ""

    def _changed(self, lines: list[str], results: list[Saved]) -> ToolOutcome:
        changed = [saved for saved in results if saved.outcome != "unchanged"]
        is_held = any(saved.outcome == "held" for saved in changed)
        if is_held:
            lines.append(
                f"It is held for the user's approval, because {self._principal.hold}. Tell them "
                "that `fleet-memory review` approves it. Do not retry, and do not work around it."
            )
        kind = (
            ActivityKind.HELD
            if is_held
            else ActivityKind.SAVE
            if changed
            else ActivityKind.UNCHANGED
        )
        ids = [saved.memory.id for saved in changed or results]
        return ToolOutcome(inert("\n".join(lines)), kind, ids, len(changed))


def _scope(given: Arguments) -> Scope | None:
    return Scope(given["scope"]) if "scope" in given else None


def _draft(given: Arguments, scope: Scope | None) -> Draft:
    links = given.get("links")
    return Draft(
        given["name"],
        given["description"],
        given["body"],
        scope,
        given.get("type"),
        given.get("revision"),
        links and [Link(link.get("relation", DEFAULT_RELATION), link["target"]) for link in links],
        cues=given.get("cues"),
        triggers=given.get("triggers"),
        supersedes=given.get("supersedes", ""),
    )


def _result(hit: Hit) -> str:
    line = index_line(hit.memory, clock.age(hit.memory.updated))
    more = (shorten(hit.memory.properties_line, 160), hit.snippet)
    return "\n  ".join([line, *(inert(each) for each in more if each not in line)])


def _heading(memory: Memory) -> str:
    conversation = f" in conversation {memory.author.session}" if memory.author.session else ""
    unchecked = f", {UNCHECKED}" if memory.author.check == UNCHECKED else ""
    return (
        f"{memory.name} (scope {memory.scope}, type {memory.type}, revision {memory.revision}, "
        f"changed {clock.age(memory.updated)} by {memory.author.credit}{conversation}{unchecked})"
    )


def _confirmation(saved: Saved) -> str:
    memory = saved.memory
    if saved.outcome == "held":
        return f"NOT saved yet: {memory.name}."
    verb = "Saved" if saved.outcome == "created" else saved.outcome.capitalize()
    return f"{verb} {memory.name} ({memory.scope}, revision {memory.revision})."
