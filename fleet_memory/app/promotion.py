"""Moving a memory to a wider scope, or into the repository's own docs."""

import contextlib
import difflib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from fleet_memory.app.memories import memories_here
from fleet_memory.app.team_binding import team_named
from fleet_memory.app.team_lessons import is_own_lesson, share_lesson
from fleet_memory.core.errors import FAILURES, Attention, InvalidInput
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import Memory, Scope, ScopeRef
from fleet_memory.core.permissions import Rights
from fleet_memory.core.quotation import is_restated
from fleet_memory.core.records import State
from fleet_memory.core.remote_urls import SERVER_KEY_PREFIX
from fleet_memory.core.text import counted, decode, first_few, lines_of, newline_of
from fleet_memory.platform import files
from fleet_memory.platform.checkout import Checkout
from fleet_memory.runtime import Runtime
from fleet_memory.store.change import Action, Change, Past
from fleet_memory.sync.device_key import key_for
from fleet_memory.sync.proposing import propose_promotion
from fleet_memory.upkeep.default_branch import DefaultBranch

_SEVERAL = 2
_ASKED = "docs"
"""Stands among a memory's confirmations once the user has asked for its patch."""
_FILES = ("AGENTS.md", "CLAUDE.md")
_NO_NEWLINE = "\n\\ No newline at end of file\n"
_LARGEST_FILE = 4 * 1024 * 1024


class Offers(NamedTuple):
    """What could grow up in one repository."""

    for_docs: list[Memory]
    """The memories that several sessions confirmed, and that its docs lack."""
    patch: str
    """A patch that adds them, for `git apply`."""
    to_retire: list[tuple[Memory, str]]
    """The memories whose text the default branch holds, each with the file that has it."""


class Promoted(NamedTuple):
    memory: Memory
    waits_for: str = ""
    """The team whose admins must approve first. Until then the memory is where it was."""

    def message(self, where: str) -> str:
        if not self.waits_for:
            return f"{self.memory.name} is now in {where}."
        return (
            f"{self.memory.name} waits for approval by the team {self.waits_for}, and stays in "
            f"{where} until then. `fleet-memory status` tells the outcome."
        )


class TakesFromTeam(InvalidInput):
    """The move would remove a memory for a whole team, and the user has yet to agree."""


def promote(
    runtime: Runtime,
    name: str,
    to: Scope,
    scope: Scope | None = None,
    thread: str = "",
    team_wide: bool = False,
    from_team: bool = False,
    team: str = "",
) -> Promoted:
    """Move a memory to another scope, with its history and links; out of a team if `from_team`."""
    memories = memories_here(runtime, thread)
    memory = memories.to_change(name, scope)
    if to is Scope.THREAD:
        raise InvalidInput("Promote to project, user or team.")
    its_team = runtime.store.teams.get(memory.scope_ref.team)
    if to is Scope.TEAM and its_team and not team:  # widening it must not hand it to another team
        team = its_team.name
    scope_ref = partial(memories.view.scope_for_new, to, team_wide, team)
    return _move(runtime, memory, scope_ref, from_team, thread)


def promote_to_team(
    runtime: Runtime, memory_id: str, team_name: str, team_wide: bool, from_team: bool
) -> Promoted:
    """Move a memory to one of the teams that see this project, and no wider than was asked."""
    memories, team = memories_here(runtime), team_named(runtime, team_name)
    scope_refs = [each for each in memories.view.scope_refs(Scope.TEAM) if each.team == team.id]
    if not scope_refs:
        message = f"That project is not bound to {team.name}. Bind it under Projects."
        raise InvalidInput(message).at("folder")
    scope_ref = next((each for each in scope_refs if bool(each.repository) != team_wide), None)
    if scope_ref is None:
        raise InvalidInput(
            "That project has no git remote by which the team could know it, so the memory can "
            "only be for all of the team's repositories."
        ).at("to")
    return _move(runtime, memories.to_change(memory_id), lambda: scope_ref, from_team)


def _move(
    runtime: Runtime, memory: Memory, to: Callable[[], ScopeRef], from_team: bool, thread: str = ""
) -> Promoted:
    """`to` is called in the transaction, since it may register a project."""
    store, principal = runtime.store, runtime.principal(thread)
    if memory.successor:
        raise InvalidInput(f"{memory.name!r} is superseded. Promote {memory.successor!r} instead.")
    if is_own_lesson(memory) and (target := to()).team:
        return Promoted(share_lesson(runtime, memory, target))
    with store.writing() as writer:
        if (scope_ref := to()) == memory.scope_ref:
            return Promoted(memory)
        if scope_ref.scope is Scope.USER and (memory.validity.branch or memory.validity.folder):
            step = "First take that off, with `fleet-memory patch` and --branch any --folder any."
            raise InvalidInput(
                f"{memory.name!r} is for a branch or a folder of one project. {step}"
            )
        was_sent = bool(store.sync_bases.get(memory.id))
        if was_sent and memory.scope_ref.team not in ("", scope_ref.team):
            _check_taking(runtime, memory, from_team)
        team = store.teams.get(scope_ref.team)
        remote = store.remotes.get(team.id) if team else None
        if team and remote and remote.rights == Rights.PROPOSE:
            if taken := store.records.named(memory.name, scope_ref):
                where = taken.memory.where
                raise InvalidInput(f"The name {memory.name!r} is taken in {where}. Rename yours.")
            propose_promotion(store, memory, scope_ref)
            return Promoted(memory, team.name)
        content, revision = memory.content, memory.revision
        change = Change(Action.MOVE, principal, scope_ref, content, memory.id, revision)
        # A server may have begun to require review, and then the original must be there to return.
        may_return = remote and key_for(runtime.home, remote.url).startswith(SERVER_KEY_PREFIX)
        if not ((scope_ref.team or memory.scope_ref.team) and (was_sent or may_return)):
            return Promoted(writer.apply(change))
        # An id keeps its remote and its place in a team, so it is forgotten in favour of a new one.
        past = Past(memory.created, memory.updated, memory.revision + 1, memory.author)
        writer.copy_history(memory, moved_id := new_id())
        moved = writer.apply(change._replace(memory_id=moved_id, revision=None, past=past))
        writer.absorb(memory, moved)
        return Promoted(moved)


def _check_taking(runtime: Runtime, memory: Memory, is_agreed: bool) -> None:
    remotes, team = runtime.store.remotes, runtime.store.teams.get(memory.scope_ref.team)
    if team is None or (remote := remotes.get(team.id)) is None:
        return
    remotes.require_writer(team.id)
    if not is_agreed:
        when = ", once an admin approves" if remote.rights == Rights.PROPOSE else ""
        message = f"Moving {memory.name} removes it for everybody in the team {team.name}{when}."
        raise TakesFromTeam(message)


def offers_here(runtime: Runtime, file: str = "") -> Offers:
    checkout, confirmed = runtime.principal().checkout, runtime.store.usage.confirming_sessions()
    ready = (id_ for id_, by in confirmed.items() if len(by) >= _SEVERAL or _ASKED in by)
    live = (r.memory for r in map(runtime.store.records.get, ready) if r and r.state is State.LIVE)
    here = memories_here(runtime).view.scope_refs()
    memories = [m for m in live if m.scope in (Scope.PROJECT, Scope.TEAM) and m.scope_ref in here]
    if not (memories and checkout and checkout.git_dir):
        return Offers([], "", [])
    branch = DefaultBranch(checkout, checkout.git_dir)
    held = [(each, branch.doc_with(each.body or each.description)) for each in memories]
    # What only some agents may see does not belong in a file that all of them read.
    fresh = [m for m, path in held if not (path or m.agents or m.suspect or m.successor)]
    fresh = [each for each in fresh if not any(each.validity)]
    patch = _patch(checkout, fresh, file)
    return Offers(fresh if patch else [], patch, [(each, path) for each, path in held if path])


def patch_for(
    runtime: Runtime, name: str, scope: Scope | None = None, thread: str = "", file: str = ""
) -> str:
    """Return a patch that adds one memory to the repository's docs. Nothing there is changed."""
    memory = memories_here(runtime, thread).to_change(name, scope)
    checkout = runtime.principal().checkout
    if not (checkout and checkout.git_dir):
        raise InvalidInput("This folder is in no git repository.")
    with runtime.store.transaction():
        runtime.store.usage.confirm(memory.id, _ASKED)
    return _patch(checkout, [memory], file)


def promotion_attention(runtime: Runtime) -> Iterator[Attention]:
    if names := runtime.store.records.moved_out_of_reach():
        news = f"Another device moved {first_few(names, 5)} to a team that this one does not have."
        step = "`fleet-memory teams` there lists it; `teams join` and `teams bind` it here."
        yield Attention("moved_to_team", f"{news} {step}")
    with contextlib.suppress(*FAILURES):  # `promote` says why
        for_docs, _, to_retire = offers_here(runtime)
        if for_docs or to_retire:
            count = counted(len(for_docs) + len(to_retire), "memory", "memories")
            news = f"{count} could move to this repository's docs, or did"
            yield Attention("promote", f"{news}: `fleet-memory promote`.")


def _patch(checkout: Checkout, memories: Sequence[Memory], file: str) -> str:
    root = checkout.worktree
    usual = next((each for each in _FILES if (root / each).exists()), _FILES[0])
    path = (root / (file or usual)).resolve()
    if not path.is_relative_to(root) or path.is_relative_to(root / ".git"):
        raise InvalidInput(f"{file} is not a file of this repository.")
    data = files.read_limited(path, _LARGEST_FILE) if path.exists() else b""
    known, newline = decode(data), newline_of(data.decode("latin-1"))
    texts = [(m.name, m.validity.before(m.content.plain_body or m.description)) for m in memories]
    new = ((name, text) for name, text in texts if not is_restated(text, known))
    added = "".join(f"\n## {name}\n\n{text}\n" for name, text in new)
    if not added:
        return ""
    if b"\0" in data:
        raise InvalidInput(f"{path} is not UTF-8, so git cannot patch it. Save it as UTF-8.")
    old = data.decode()
    added = added.lstrip("\n") if not old else added if old.endswith("\n") else f"\n{added}"
    name = path.relative_to(root).as_posix()
    labels = (f"a/{name}" if path.exists() else "/dev/null", f"b/{name}")
    after = old + added.replace("\n", newline)
    lines = difflib.unified_diff(lines_of(old), lines_of(after), *labels)
    return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)
