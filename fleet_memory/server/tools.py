"""The memory tools at the server's `/mcp`, on one account's own memories."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

from fleet_memory.core import clock, words
from fleet_memory.core.errors import InvalidInput, NotAllowed, NotFound
from fleet_memory.core.ids import new_id
from fleet_memory.core.limits import checked, refuse_new_waivers
from fleet_memory.core.memory import (
    UNCHECKED,
    USER_SCOPE,
    Author,
    Content,
    Memory,
    Scope,
    ScopeRef,
    StaleRevision,
)
from fleet_memory.core.names import name_key
from fleet_memory.core.patch import Edit, patched
from fleet_memory.core.permissions import Rights
from fleet_memory.core.records import State
from fleet_memory.core.text import shorten
from fleet_memory.platform.checkout import Checkout
from fleet_memory.recall.frame import CAUTION, inert
from fleet_memory.server.intake import push
from fleet_memory.server.space import MEMORIES, Space
from fleet_memory.sync.records import (
    HeldChange,
    MemoryText,
    SharedHold,
    SharedMemory,
    SharedProject,
    encoded,
    hold_path,
    memory_path,
    project_path,
    text_of,
)

Arguments = dict[str, Any]
ARGUMENTS = {
    "memory_index": (),
    "memory_search": ("query", "limit", "scope"),
    "memory_read": ("name", "scope", "offset"),
    "memory_save": ("name", "description", "body", "scope", "type", "revision"),
    "memory_patch": ("name", "edits", "scope", "revision"),
    "memory_forget": ("name", "scope"),
}
"""The tools that work without a device, and the arguments that each takes here."""
_PAGE = 30_000
_MOST_RESULTS = 50


class AccountTools:
    def __init__(self, space: Space, given: Arguments) -> None:
        self._space, self._given = space, given
        if space.is_closed:
            raise NotAllowed(
                f"This key is for the team {space.caller.team} alone, and these tools have only "
                "an account's own memories. Ask the server's operator for a key without --team."
            )
        asked = Checkout.elsewhere(given["project"]).remote if "project" in given else ""
        if space.project and asked not in ("", space.project):
            raise NotAllowed(f"This key is for {space.project} alone.")
        self._remote = asked or space.project
        self._projects = [
            each for each in space.projects() if f"remote:{self._remote}" in each.aliases
        ]
        scope_refs = [*(f"project:{each.id}" for each in self._projects), USER_SCOPE.key]
        shared = (
            SharedMemory.model_validate_json(text) for _, text in space.texts(MEMORIES, scope_refs)
        )
        self._files = {each.id: each for each in shared if each.text}
        memories = (_memory(each, each.text) for each in self._files.values() if each.text)
        self._all = sorted(
            memories, key=lambda each: (each.scope is Scope.USER, not each.pinned, -each.updated)
        )
        self._memories = [
            each
            for each in self._all
            if not each.agents and given.get("scope") in (None, each.scope)
        ]

    def memory_index(self) -> str:
        entries = (
            f"{_line(each)}\n{each.body}" if each.pinned else _line(each) for each in self._memories
        )
        return self._listing(list(entries), "Nothing is saved here yet.")

    def memory_search(self) -> str:
        wanted = set(words.terms(self._given["query"]))
        found = {each.id: _terms(each.content.wording) & wanted for each in self._memories}
        counts = Counter(term for terms in found.values() for term in terms)
        scores = {
            id_: sum(math.log(1 + len(found) / counts[t]) for t in terms)
            for id_, terms in found.items()
        }
        best = sorted(
            (each for each in self._memories if scores[each.id]), key=lambda each: -scores[each.id]
        )
        limit = min(self._given.get("limit", 10), _MOST_RESULTS)
        return self._listing(list(map(_line, best[:limit])), "No memory has those words.")

    def memory_read(self) -> str:
        memory, start = self._named(), max(self._given.get("offset", 0), 0)
        rest = f"\n[Cut; read on with offset {start + _PAGE}.]" * (len(memory.body) > start + _PAGE)
        heading = f"{memory.name} (scope {memory.scope}, revision {memory.revision})"
        return inert(
            f"{heading}\n{memory.description}\n\n{memory.body[start : start + _PAGE]}{rest}"
        )

    def memory_save(self) -> str:
        given = self._given
        named = (
            m
            for m in self._all
            if m.scope == given["scope"] and name_key(m.name) == name_key(given["name"])
        )
        current = next(named, None)
        if current and current.agents:
            raise NotFound("That name is taken by a memory hidden from you. Choose another name.")
        content = current.content if current else Content(given["name"], "", "")
        content = content._replace(
            description=given["description"],
            body=given["body"],
            type=given.get("type", content.type),
        )
        if current and content.says_the_same(current.content):
            return f"Unchanged {inert(current.name)}."
        if current and given.get("revision") != current.revision:
            raise StaleRevision(f"{current.name!r} already exists with other text.", current)
        return self._change(current, content)

    def memory_patch(self) -> str:
        memory = self._named()
        if self._given.get("revision", memory.revision) != memory.revision:
            raise StaleRevision(f"{memory.name!r} has changed.", memory)
        edits = [Edit(**edit) for edit in self._given["edits"]]
        return self._change(memory, patched(memory, edits, lambda name: self._named(name).id))

    def memory_forget(self) -> str:
        return self._change(self._named(), None)

    def _named(self, name: str = "") -> Memory:
        name = name or self._given["name"]
        for memory in self._memories:
            if name == memory.id or name_key(name) == name_key(memory.name):
                return memory
        raise NotFound(f"No memory here is named {shorten(name, 80)!r}.")

    def _listing(self, entries: list[str], otherwise: str) -> str:
        text = inert("\n".join([CAUTION, *entries])) if entries else otherwise
        text = f"{text[:_PAGE]}\n[Cut; memory_search finds the rest.]" if text[_PAGE:] else text
        remotes = sorted(
            {
                a.removeprefix("remote:")
                for p in self._space.projects()
                for a in p.aliases
                if a.startswith("remote:")
            }
        )
        if self._remote or not remotes:
            return text
        return (
            f"{text}\nFor a project's memories, call again with `project`: "
            f"{inert(', '.join(remotes[:50]))}."
        )

    def _change(self, current: Memory | None, content: Content | None) -> str:
        space, now, pushed = self._space, clock.now(), dict[str, str | None]()
        earlier = self._files[current.id] if current else None
        id_, place = (earlier.id, earlier.place) if earlier else (new_id(), self._new_scope(pushed))
        author, text = Author(f"outside:{space.caller.device}", check=UNCHECKED), None
        if content:
            refuse_new_waivers(content, current and current.content)
            origin = earlier.text.origin if earlier and earlier.text else ""
            text = text_of(checked(content), current.created if current else now, now, origin)
        if space.rights is Rights.PROPOSE:
            change = HeldChange(
                memory_id=id_, place=place, base=earlier.lineage[-1] if earlier else None, text=text
            )
            hold = SharedHold(
                id=new_id(),
                author=author,
                reason="its key may only propose changes",
                changes=[change],
            )
            pushed[hold_path(hold.id)] = encoded(hold).decode()
        else:
            lineage = [*(earlier.lineage if earlier else ()), new_id()]
            shared = SharedMemory(
                id=id_,
                place=place,
                state=State.LIVE if text else State.TRASHED,
                lineage=lineage,
                author=author,
                text=text,
            )
            pushed[memory_path(id_)] = encoded(shared).decode()
        for reason in push(space, space.cursor(), pushed).refusals.values():
            raise NotAllowed(reason)
        if space.rights is Rights.PROPOSE:
            return (
                "NOT done yet: it is held for the user's approval on their own device. Do "
                "not retry."
            )
        return (
            f"Saved {inert(content.name)} (revision {len(lineage)})." if content else "Forgot it."
        )

    def _new_scope(self, pushed: dict[str, str | None]) -> str:
        if self._given["scope"] == Scope.USER:
            return USER_SCOPE.key
        if not self._remote:
            raise InvalidInput("Scope project needs `project`, the git remote's URL.")
        if self._projects:
            return f"project:{self._projects[0].id}"
        project = SharedProject(
            id=new_id(), name=self._remote.rpartition("/")[2], aliases=[f"remote:{self._remote}"]
        )
        pushed[project_path(project.id)] = encoded(project).decode()
        return f"project:{project.id}"


def _memory(shared: SharedMemory, text: MemoryText) -> Memory:
    return Memory(
        shared.id,
        **text.content._asdict(),
        scope_ref=ScopeRef.from_key(shared.place),
        project=None,
        revision=len(shared.lineage),
        created=text.created,
        updated=text.updated,
        author=shared.author,
        origin="",
    )


def _line(memory: Memory) -> str:
    return f"- {memory.name} [{memory.scope}]: {memory.description}"


def _terms(text: str) -> set[str]:
    return {term for line in text.split("\n") for term in words.terms(line, None)}
