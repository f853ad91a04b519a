"""Estimates of each project's session-start index, and of what it drops from the agent's own."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from fleet_memory.configedit.edits import Append
from fleet_memory.core import clock
from fleet_memory.core.errors import Attention
from fleet_memory.core.memory import SUBAGENT_MARK, Author, Memory, Scope, ScopeRef, Subagent
from fleet_memory.core.text import counted, first_few, tokens_in
from fleet_memory.policy.view import View
from fleet_memory.recall.index_layout import Candidate, Layout, rank
from fleet_memory.recall.session_index import IndexLimits, Pool, arrange_index, hook_limits, pool_of
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import Principal
from fleet_memory.store.projects import default_name
from fleet_memory.switch.agent_link import AgentLink
from fleet_memory.transfer.plan import ItemStatus, Plan

_NAMES_SHOWN = 3
_ANY = "any project"
_EVERYONE = (ScopeRef(Scope.USER).key, "")
"""The key of the audience that user memories have."""


@dataclass(frozen=True)
class SessionStart:
    project: str
    agent: str
    subagent: str
    """The subagent's name if this is about its own notes; otherwise empty."""
    tokens: int
    whole: int
    lines: int
    named: int
    left_out: int
    lost: list[str]
    """Names of memories that the agent's own index gave in full or as a line, but ours does not."""
    remedy: str
    cut_for_subagents: int
    """How many more memories the subagents lose, because their index has a smaller budget."""

    @property
    def title(self) -> str:
        return f"{self.project}, subagent {self.subagent}" if self.subagent else self.project

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def attention(self) -> Iterator[Attention]:
        if self.lost:
            names = first_few(self.lost, _NAMES_SHOWN)
            memories = counted(len(self.lost), "memory", "memories")
            message = f"sessions no longer start with {memories} that they had before ({names})."
            yield Attention("no_longer_fits", f"{self.title}: {message} {self.remedy}")


@dataclass
class _Audience:
    """The sessions that get the same index: those of one project, or of one subagent."""

    project: str
    scope_refs: list[ScopeRef]
    subagent: str = ""
    coming: list[Candidate] = field(default_factory=list)


def session_starts(
    runtime: Runtime, links: Sequence[AgentLink], plans: Sequence[Plan] = ()
) -> list[SessionStart]:
    """Return an estimate per project and subagent, largest first, as if `plans` were applied."""
    store, links = runtime.store, [link for link in links if _start_hooks(link)]
    if not links:
        return []
    audiences: dict[tuple[str, str], _Audience] = {}
    for scope_ref in store.records.counts():
        project = store.projects.get(scope_ref.owner) if scope_ref.scope is Scope.PROJECT else None
        if project and not project.excluded:
            audiences[scope_ref.key, ""] = _Audience(project.name, [scope_ref])
    for scope_ref, subagent in store.records.subagents():
        project = store.projects.get(scope_ref.owner)
        name = project.name if project else _ANY
        if not (project and project.excluded):
            audiences[scope_ref.key, subagent] = _Audience(name, [scope_ref], subagent)
    everywhere: list[Candidate] = []
    for owner, audience, candidate in _incoming_memories(runtime, plans):
        if (key := (owner, audience.subagent)) == _EVERYONE:
            everywhere.append(candidate)
        else:
            audiences.setdefault(key, audience).coming.append(candidate)
    if all(subagent for _, subagent in audiences):
        audiences[_EVERYONE] = _Audience(_ANY, [])
    for audience in audiences.values():
        audience.coming += [] if audience.subagent else everywhere
    starts = (_start(runtime, links, audience) for audience in audiences.values())
    return sorted((start for start in starts if start.tokens), key=lambda start: -start.tokens)


def _incoming_memories(
    runtime: Runtime, plans: Sequence[Plan]
) -> Iterator[tuple[str, _Audience, Candidate]]:
    """Yield the memories that imports would make or change, each with its owner and audience."""
    for plan in plans:
        for folder in plan.folders:
            for item in folder.items if (target := folder.target) else ():
                entry = folder.entries.get(item.key)
                is_due = item.status in (ItemStatus.NEW, ItemStatus.UPDATE)
                content = item.content if is_due else item.memory and item.memory.content
                if not (target and content and (is_due or (entry and not item.detail))):
                    continue
                scope_ref = target.scope_refs[0] if target.scope_refs else ScopeRef(Scope.PROJECT)
                project = runtime.store.projects.get(scope_ref.owner)
                name = default_name(target.checkout) if target.checkout else _ANY
                name = project.name if project else name
                now, id_ = clock.now(), item.memory.id if item.memory else item.key
                memory = Memory(id_, *content[:7], scope_ref, name, 1, now, now, Author(), item.key)
                order = rank(content.pinned, content.type, True, entry, now, 0)
                subagent = Subagent(plan.source, target.notes.subagent)
                readers = subagent.audience if subagent.name else ""
                audience = _Audience(name, target.scope_refs[:1], readers)
                yield target.identity, audience, Candidate(memory, entry, order)


def _start(runtime: Runtime, links: Sequence[AgentLink], audience: _Audience) -> SessionStart:
    store, budget = runtime.store, runtime.settings.index_characters
    coming, subagent = audience.coming, audience.subagent
    # As the agent whose own index it was would see it.
    sources = {c.entry.source for c in coming if c.entry}
    sources |= store.index_entries.sources(audience.scope_refs)
    link = next((link for link in links if link.agent.name in sources), links[0])
    agent = link.agent.name
    limit = store.settings().permissions(agent)
    principal = Principal(agent, permissions=limit, scope_ref=next(iter(audience.scope_refs), None))
    scope_refs = View(store, principal).scope_refs()
    coming = [each for each in coming if not limit.refusal("read", each.memory.scope)]
    if subagent:
        scope_refs = [scope_ref for scope_ref in scope_refs if scope_ref in audience.scope_refs]
    stored = pool_of(store, scope_refs, Principal(subagent or agent), budget, own=bool(subagent))
    replaced = {each.memory.id for each in coming}
    kept = list(stored.candidates)
    others = [each for each in kept if each.memory.id not in replaced]
    candidates = sorted([*others, *coming], key=lambda each: each.order)
    pool = Pool(candidates, stored.total + len(candidates) - len(kept), stored.learned)
    index = arrange_index(pool, start_limits(link, budget))
    layout, lines = index.layouts[0], sum(len(each.lines) for each in index.layouts)
    lost = _lost(layout, candidates)
    cut = 0
    if not subagent and link.agent.dialect.plain_subagents is not None:
        smaller = min(runtime.settings.subagent_characters, budget)
        cut = len(_lost(Layout(candidates, pool.total, smaller), candidates)) - len(lost)
    whole = sum(map(layout.is_whole, layout.texts))
    return SessionStart(
        *(audience.project, agent, subagent.partition(SUBAGENT_MARK)[2], tokens_in(index.text)),
        *(whole, len(layout.texts) - whole + lines, len(layout.named), layout.left_out),
        [each.memory.name for each in lost],
        _remedy(link, pool, budget) if lost else "",
        max(cut, 0),
    )


def _lost(layout: Layout, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the candidates that get less room in this layout than in the agent's own index.

    A section that the user has unpinned does not count as lost for being shown as a line.
    """

    def is_lost(each: Candidate) -> bool:
        if each.entry is None or not (each.entry.is_section or each.entry.characters):
            return False
        if each.entry.is_section and each.memory.pinned:
            return not (layout.is_whole(each) or (each.entry.characters and each in layout.texts))
        return each not in layout.lines and each not in layout.texts

    return list(filter(is_lost, candidates))


def _remedy(link: AgentLink, pool: Pool, budget: int) -> str:
    fewer, limits = "Unpin or forget what is less needed", start_limits(link, budget)
    if limits.parts == 1 and limits.cap < math.inf:
        return f"{link.agent.title} takes no more from a hook. {fewer}."
    candidates = list(pool.candidates)
    sizes = (math.ceil(budget * 1.15**step / 1_000) * 1_000 for step in itertools.count(1))
    enough = next(n for n in sizes if not _lost(Layout(candidates, pool.total, n), candidates))
    command = f"fleet-memory config set index_characters {enough}"
    return f"{fewer}, or run `{command}` and then `fleet-memory on`."


def _start_hooks(link: AgentLink) -> str:
    """Return our session-start hook entries for this agent as text; empty if it has none."""
    appended = (e for file in link.config_files for e in file.edits if isinstance(e, Append))
    return "".join(str(e.item) for e in appended if e.path[-1].lower() == "sessionstart")


def start_limits(link: AgentLink, budget: int) -> IndexLimits:
    """Return how much of an index reaches this agent's model at the start of a session."""
    hooks = _start_hooks(link)
    if "--uncapped" in hooks or link.agent.dialect.mcp.index_by_server:
        return IndexLimits(budget)
    return hook_limits(link.agent.dialect, budget, max(hooks.count(" --part "), 1))
