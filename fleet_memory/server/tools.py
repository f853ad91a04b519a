"""The server's `/mcp`: the memory tools on one account's own memories, for apps with only a URL."""

import contextlib
from typing import Any

import sqlalchemy as sa
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Send
from starlette.types import Scope as RequestScope

from fleet_memory.adapters.remote import PushRaceLost
from fleet_memory.app.memories import patched
from fleet_memory.app.saving import Saved, missing_revision
from fleet_memory.app.tools import replies
from fleet_memory.app.tools.memories import Arguments, limits_of, query_of, scope_of
from fleet_memory.app.tools.memory_list import MemoryList
from fleet_memory.core import clock, errors
from fleet_memory.core.authorship import Step, is_the_users_rule
from fleet_memory.core.descriptions import opening_of
from fleet_memory.core.ids import new_id
from fleet_memory.core.limits import check_content, refuse_new_waivers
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
from fleet_memory.core.note_text import with_current_description
from fleet_memory.core.patch import Edit
from fleet_memory.core.permissions import Rights
from fleet_memory.core.records import State
from fleet_memory.mcp import definitions
from fleet_memory.mcp.protocol import failure_result, text_result
from fleet_memory.platform.checkout import Checkout
from fleet_memory.server.accounts import Caller
from fleet_memory.server.intake import push
from fleet_memory.server.space import MEMORIES, Space, allowed
from fleet_memory.sync import records
from fleet_memory.sync.records import HeldChange, SharedHold, SharedMemory, SharedProject
from fleet_memory.web.tools import McpEndpoint, remote_tools
from mcp import types

_LIMITS = ("until", "branch", "folder")
ARGUMENTS = {
    "memory_index": (),
    "memory_search": ("query", "limit", "scope"),
    "memory_read": ("name", "scope", "offset"),
    "memory_save": ("name", "description", "body", "scope", "type", "revision", *_LIMITS),
    "memory_patch": ("name", "edits", "scope", "revision", *_LIMITS),
    "memory_forget": ("name", "scope"),
}
"""The tools that work without a device, and the arguments that each takes here."""
_ATTEMPTS = 8


class AccountEndpoint(McpEndpoint):
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        instructions = f"{definitions.INSTRUCTIONS}\n{definitions.FOR_A_CLIENT_WITHOUT_HOOKS}"
        super().__init__(remote_tools(["user", "project"], ARGUMENTS), instructions)

    async def __call__(self, scope: RequestScope, receive: Receive, send: Send) -> None:
        allowed(scope["auth"])
        await self._manager.handle_request(scope, receive, send)

    async def answer(self, caller: Caller, asked: types.CallToolRequestParams) -> dict[str, Any]:
        try:
            return text_result(await run_in_threadpool(self._call, caller, asked))
        except errors.FleetMemoryError as error:
            return failure_result(error)
        except sa.exc.SQLAlchemyError:
            return text_result("The server's database failed. Nothing was done.", has_failed=True)

    def _call(self, caller: Caller, asked: types.CallToolRequestParams) -> str:
        given = self.arguments_of(asked)
        for _ in range(_ATTEMPTS):
            with contextlib.suppress(PushRaceLost), self._engine.begin() as db:
                return str(getattr(AccountTools(Space(db, caller), given), asked.name)())
        raise errors.FleetMemoryError("Other devices kept changing the memories. Try again.")


class AccountTools:
    """One tool call. It reads an account's files, and pushes a change as a device would."""

    def __init__(self, space: Space, given: Arguments) -> None:
        self._space, self._given, self._scope = space, given, scope_of(given)
        if space.is_closed:
            raise errors.NotAllowed(
                f"This key is for the team {space.caller.team} alone, and these tools have only "
                "an account's own memories. Ask the server's operator for a key without --team."
            )
        asked = Checkout.elsewhere(given["project"]).remote if "project" in given else ""
        if space.project and asked not in ("", space.project):
            raise errors.NotAllowed(f"This key is for {space.project} alone.")
        self._remote = asked or space.project
        self._project_keys = space.project_keys(self._remote)
        texts = space.texts(MEMORIES, [*self._project_keys, USER_SCOPE.key])
        self._files = {each.id: each for each in map(SharedMemory.model_validate_json, texts)}
        self._all = list(filter(None, map(self._memory, self._files.values())))
        self._memories = MemoryList(each for each in self._all if not each.agents)
        self._author = Author(f"outside:{space.caller.device}", check=UNCHECKED)
        self._hold = "its key may only propose changes" if space.rights is Rights.PROPOSE else ""
        self._to_push: dict[str, str | None] = {}

    def memory_index(self) -> str:
        index = self._memories.index(replies.INDEX_LIMITS)
        return self._with_advice("memory_index", replies.index_text(index), bool(index.parts))

    def memory_search(self) -> str:
        found = self._memories.search(query_of(self._given))
        return self._with_advice("memory_search", replies.search_text(found), bool(found.hits))

    def memory_read(self) -> str:
        memory = self._memories.to_read(self._given["name"], self._scope)
        offset = self._given.get("offset", 0)
        return replies.memory_page(memory, self._memories.links(memory), offset)

    def memory_save(self) -> str:
        given, name = self._given, self._given["name"]
        current = next(iter(self._memories.candidates(name, self._scope)), None)
        taken = (name_key(each.name) for each in self._all if each.scope is self._scope)
        if current is None and name_key(name) in taken:
            message = "That name is taken by a memory hidden from you. Choose another name."
            raise errors.NotFound(message)
        if current is None and "revision" in given:
            raise missing_revision(name)
        content = current.content if current else Content(name, "", "")
        text = {key: given[key] for key in ("description", "body", "type") if key in given}
        scope = current.scope if current else self._scope or Scope.PROJECT
        content = limits_of(given).applied_to(content._replace(**text), scope, None)
        return self._save(current, content, given.get("revision"))

    def memory_patch(self) -> str:
        memory = self._memories.to_change(self._given["name"], self._scope)
        edits = [Edit(**edit) for edit in self._given.get("edits", ())]
        limits, read = limits_of(self._given), self._memories.to_read
        content = patched(memory, edits, limits, None, lambda name: read(name).id)
        return self._save(memory, content, self._given.get("revision", memory.revision))

    def memory_forget(self) -> str:
        memory = self._memories.to_change(self._given["name"], self._scope)
        self._push(self._next_file(memory, None))
        return replies.change_text([replies.forgotten_line(memory, bool(self._hold))], self._hold)

    def _with_advice(self, tool: str, text: str, has_found: bool) -> str:
        if self._remote:
            return text
        aliases = {alias for project in self._space.projects() for alias in project.aliases}
        remotes = sorted(a.removeprefix("remote:") for a in aliases if a.startswith("remote:"))
        return replies.with_project_advice(tool, text, has_found, remotes)

    def _save(self, current: Memory | None, content: Content, seen: int | None) -> str:
        refuse_new_waivers(content, current and current.content)
        content = with_current_description(current.content, content) if current else content
        content = check_content(content)
        if current and content.says_the_same(current.content):
            return replies.change_text([replies.saved_line(Saved(current, "unchanged"))], "")
        if current and seen != current.revision:
            cause = "already exists with other text" if seen is None else "has changed"
            raise StaleRevision(f"{current.name!r} {cause}.", current)
        purged = (each for each in self._files.values() if each.state is State.PURGED)
        is_new_text = not current or content.text_hash != current.content.text_hash
        if is_new_text and any(content.text_hash in each.hashes for each in purged):
            raise errors.Forgotten(errors.REPEATS_PURGED)
        content = self._memories.with_inherited_links(content, current)
        file = self._next_file(current, content)
        memory = self._memory(file)
        assert memory, "its file has a text"
        self._memories.check_links(memory, current)
        self._push(file)
        outcome = "held" if self._hold else "updated" if current else "created"
        note = replies.description_note(current.content, content) if current else ""
        return replies.change_text([replies.saved_line(Saved(memory, outcome)) + note], self._hold)

    def _next_file(self, current: Memory | None, content: Content | None) -> SharedMemory:
        """Return the file of a memory's next revision, which without content forgets it."""
        now = clock.now()
        created, origin = (current.created, current.origin) if current else (now, "")
        if current and content and content.claim_hash == current.content.claim_hash:
            now = current.updated  # its age is that of its text
        return SharedMemory(
            id=current.id if current else new_id(),
            place=current.scope_ref.key if current else self._scope_for_new(),
            state=State.LIVE if content else State.TRASHED,
            lineage=[*(self._files[current.id].lineage if current else ()), new_id()],
            author=self._author,
            text=records.text_of(content, created, now, origin) if content else None,
        )

    def _push(self, file: SharedMemory) -> None:
        if self._hold:
            base = file.lineage[-2] if file.lineage[1:] else None
            change = HeldChange(memory_id=file.id, place=file.place, base=base, text=file.text)
            hold = SharedHold(id=new_id(), author=self._author, reason=self._hold, changes=[change])
            self._to_push[records.hold_path(hold.id)] = records.encoded(hold).decode()
        else:
            self._to_push[records.memory_path(file.id)] = records.encoded(file).decode()
        for reason in push(self._space, self._space.cursor(), self._to_push).refusals.values():
            raise errors.NotAllowed(reason)

    def _scope_for_new(self) -> str:
        if self._scope is Scope.USER:
            return USER_SCOPE.key
        if not self._remote:
            raise errors.InvalidInput("Scope project needs `project`, the git remote's URL.")
        if self._project_keys:
            return self._project_keys[0]
        name = self._remote.rpartition("/")[2]
        project = SharedProject(id=new_id(), name=name, aliases=[f"remote:{self._remote}"])
        self._to_push[records.project_path(project.id)] = records.encoded(project).decode()
        return f"project:{project.id}"

    def _memory(self, shared: SharedMemory) -> Memory | None:
        if (text := shared.text) is None:
            return None
        scope_ref = ScopeRef.from_key(shared.place)
        memory = Memory(
            shared.id,
            **text.content._asdict(),
            **text.model_dump(include={"created", "updated", "origin"}),
            scope_ref=scope_ref,
            project=self._remote.rpartition("/")[2] if scope_ref.owner else None,
            revision=len(shared.lineage),
            author=shared.author,
            gist=opening_of(text.body) if shared.outdated else "",
        )
        only_step = Step("sync", memory.author, memory.pinned)
        return memory._replace(rule=is_the_users_rule(memory, [only_step]))
