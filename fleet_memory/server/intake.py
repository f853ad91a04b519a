"""Checking a push file by file, and storing what passes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from fleet_memory.adapters.remote import Pushed, PushRaceLost
from fleet_memory.core.descriptions import gist_after_edit
from fleet_memory.core.errors import FleetMemoryError, Forgotten, InvalidInput, NotAllowed
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import USER_SCOPE, Author, team_id
from fleet_memory.core.paging import batched
from fleet_memory.core.permissions import Rights
from fleet_memory.core.records import State
from fleet_memory.server.accounts import advance, audit_row
from fleet_memory.server.space import GUARDS, HELD, MEMORIES, PROJECTS, Space
from fleet_memory.server.tables import audit, cursors, files, members, spaces
from fleet_memory.sync import records
from fleet_memory.sync.records import TEAM_SCOPE, SharedHold, SharedMemory, encoded, is_a_path

MOST_HELD, MOST_FILES = 1_000, 500_000
_KEPT_CURSORS = 10_000
_BATCH = 1_000
_PRUNED_EVERY = 100
_DELETED = "deleted"


class _File(NamedTuple):
    kind: str
    place: str
    state: str
    text: str


def push(
    space: Space,
    cursor: str,
    given: Mapping[str, str | None],
    verdicts: Mapping[str, str] | None = None,
) -> Pushed:
    """Store the files that pass. Use it within one transaction.

    `verdicts` say, for the audit log, what a reviewer decided on the holds that are deleted.
    """
    if space.rights is Rights.READ:
        raise NotAllowed("This key or role may only read.")
    if cursor != space.cursor():
        raise PushRaceLost("Other devices kept pushing first.")
    return _Intake(space, given, verdicts or {}).run()


class _Intake:
    def __init__(
        self, space: Space, given: Mapping[str, str | None], verdicts: Mapping[str, str]
    ) -> None:
        self._verdicts = verdicts
        self._space, self._db, self._given = space, space.db, given
        self._in_space = files.c.space == space.id
        self._earlier: dict[str, sa.Row[Any]] = {}
        self._taken: dict[str, _File] = {}
        self._versions: dict[str, str] = {}
        self._refusals: dict[str, str] = {}
        self._room: dict[str, int] = {}
        self._relayed: set[str] = set()
        """The memories of others that a device sends again, as after a restore. It owns none."""
        self._echoed: set[str] = set()
        """The memories to which a device only adds what it has: cues, or a tombstone's hashes."""

    def run(self) -> Pushed:
        about = (files.c.path, files.c.place, files.c.state, files.c.creator, files.c.version)
        paths = [path for path in self._given if path.isascii() and path.isprintable()]
        for batch in batched(paths, _BATCH):
            query = sa.select(*about).where(self._in_space, files.c.path.in_(batch))
            self._earlier |= {row.path: row for row in self._db.execute(query)}
        # Projects go first, since a new one opens its scope to the memories that follow.
        for path in sorted(self._given, key=lambda path: not path.startswith(PROJECTS)):
            try:
                self._check(path, self._given[path])
            except FleetMemoryError as error:
                self._refusals[path] = str(error)
        self._void_holds_of_the_purged()
        if self._taken:
            self._store()
        self._audit()
        return Pushed(self._space.cursor(), self._versions, self._refusals)

    def _audit(self) -> None:
        entries = [(self._action(at), at) for at in self._taken if at not in self._echoed]
        entries += [("refused", at if is_a_path(at) else "") for at in list(self._refusals)[:100]]
        caller, team = self._space.caller, self._space.team
        if rows := [audit_row(caller, action, team, path) for action, path in entries]:
            self._db.execute(audit.insert(), rows)

    def _action(self, path: str) -> str:
        if (state := self._taken[path].state) != _DELETED:
            return state
        if path not in self._given:  # its memory was purged
            return "void"
        return self._verdicts.get(path, "decided") if self._space.reviews else "withdrawn"

    def _check(self, path: str, text: str | None) -> None:
        kind, earlier = path.partition("/")[0], self._earlier.get(path)
        if not is_a_path(path):
            raise InvalidInput("No memory or project has such a path.")
        data = (text or "").encode(errors="replace")
        if len(data) > records.LARGEST_FILE:
            raise InvalidInput(f"It has over {records.LARGEST_FILE:,} bytes.")
        if text is None:
            if not (kind == HELD and (self._space.reviews or self._may_withdraw(earlier))):
                raise NotAllowed("Only a held change is deleted, by its author or a reviewer.")
            file = _File(HELD, "", _DELETED, "") if earlier else None
        else:
            checks = {MEMORIES: self._memory, PROJECTS: self._project, HELD: self._hold}
            file = (checks | {GUARDS: self._guard})[kind](path, data)
        if file:
            if not earlier:
                self._take_room(kind)
            self._taken[path] = file
        self._versions[path] = _version(file.text) if file else earlier.version if earlier else ""

    def _may_withdraw(self, hold: sa.Row[Any] | None) -> bool:
        space = self._space
        is_own = hold is None or hold.creator == space.caller.account
        return bool(space.team and is_own and not space.caller.project)

    def _memory(self, path: str, data: bytes) -> _File:
        space, earlier = self._space, self._earlier.get(path)
        shared = records.parse_memory(path, data)
        if space.rights is not Rights.WRITE:
            raise NotAllowed("This key or role may only propose changes.")
        for place in (shared.place, *([earlier.place] if earlier else [])):
            self._check_scope(place)
        was_purged = earlier and earlier.state == State.PURGED
        if shared.state is State.LIVE:
            if was_purged:
                raise Forgotten("It was purged.")
            shared.content  # noqa: B018 (it checks the limits, and scans for credentials)
        else:
            shared.text = shared.cues = None
        is_anothers = earlier and earlier.creator != space.caller.account
        if was_purged:
            shared.state = State.PURGED
        elif shared.state is State.PURGED and is_anothers and not space.is_admin:
            shared.state = State.TRASHED
            rule = "Only its author or an admin purges it for all."
            self._refusals[path] = f"{rule} It was forgotten instead."
        if space.team and shared.author.member not in ("", "you", space.caller.name):
            self._relayed.add(path)
        stored = self._stored_memory(path) if earlier and earlier.state == shared.state else None
        if stored and (shared.state is not State.LIVE or _only_adds_cues(stored, shared)):
            self._echoed.add(path)
            shared.author, shared.text = stored.author, stored.text
        else:
            shared.author = self._author(shared.author)
        shared.outdated |= bool(stored and _outdates(stored, shared))
        if space.team and earlier:
            shared.place = earlier.place
        return _File(MEMORIES, shared.place, shared.state.value, encoded(shared).decode())

    def _stored_memory(self, path: str) -> SharedMemory:
        query = sa.select(files.c.text).where(self._in_space, files.c.path == path)
        return SharedMemory.model_validate_json(self._db.execute(query).scalar_one())

    def _project(self, path: str, data: bytes) -> _File | None:
        space, shared = self._space, records.parse_project(path, data)
        place = f"project:{shared.id}"
        if space.team:
            raise InvalidInput("A team has no projects.")
        # A project's aliases decide who reads it, so a narrowed key changes none.
        if space.project or space.rights is not Rights.WRITE:
            if path in self._earlier:
                self._check_scope(place)
                return None
            own = [[f"remote:{each}"] for each in space.repositories]
            is_another = space.project and shared.aliases not in own
            if shared.aliases[1:] or is_another:
                raise NotAllowed("This key does not reach that project.")
            if space.scope_refs is not None:
                space.scope_refs.add(place)
        return _File(PROJECTS, place, "project", encoded(shared).decode())

    def _hold(self, path: str, data: bytes) -> _File | None:
        shared = records.parse_hold(path, data)
        # The owner judges what a runner proposes for them, or for a team of theirs.
        exempt = () if self._space.team else (USER_SCOPE.key, TEAM_SCOPE, "thread:")
        for change in shared.changes:
            if not change.place.startswith(exempt):
                self._check_scope(change.place)
        shared.author = self._author(shared.author)
        is_new = path not in self._earlier
        return _File(HELD, "", "proposed", encoded(shared).decode()) if is_new else None

    def _guard(self, path: str, data: bytes) -> _File:
        space, shared = self._space, records.parse_guard(path, data)
        if space.rights is not Rights.WRITE or space.project:
            raise NotAllowed("Only a person's own device sets a guard.")
        if space.team:
            self._check_scope(shared.place)
        shared.member = space.caller.name if space.team else ""
        return _File(GUARDS, shared.place, "guard", encoded(shared).decode())

    def _check_scope(self, place: str) -> None:
        team = self._space.team
        if place.startswith(TEAM_SCOPE) != bool(team) or (team and "-" in place):
            raise InvalidInput("Its scope does not belong on this remote.")
        if self._space.scope_refs is not None and place not in self._space.scope_refs:
            reached = ", ".join(self._space.repositories)
            raise NotAllowed(f"This key or machine reaches only {reached}.")

    def _author(self, claimed: Author) -> Author:
        if not self._space.team:
            return claimed._replace(member="")
        return claimed.for_a_team(self._space.caller.name)

    def _take_room(self, kind: str) -> None:
        most = MOST_HELD if kind == HELD else MOST_FILES
        if kind not in self._room:
            kept = (self._in_space, files.c.kind == kind, files.c.state != _DELETED)
            used = self._db.execute(sa.select(sa.func.count()).where(*kept)).scalar_one()
            self._room[kind] = most - used
        self._room[kind] -= 1
        if self._room[kind] < 0:
            raise InvalidInput(f"There is room for at most {most:,} files of its kind.")

    def _void_holds_of_the_purged(self) -> None:
        """Delete the proposals about what is purged, also those that wait for a team's members."""
        purged = {path for path, file in self._taken.items() if file.state == State.PURGED}
        own, db, team_scope = self._space.id, self._db, TEAM_SCOPE + team_id(self._space.team)
        theirs = files.c.space.in_(sa.select(members.c.account).where(members.c.space == own))
        waiting = ((files.c.space == own) | theirs, files.c.kind == HELD, files.c.version != "")
        query = sa.select(files).where(*waiting).order_by(files.c.space)
        for row in db.execute(query).all() if purged else ():
            changes = SharedHold.model_validate_json(row.text).changes
            about = [each for each in changes if records.memory_path(each.memory_id) in purged]
            if about and row.space == own:
                self._earlier[row.path], self._taken[row.path] = row, _File(HELD, "", _DELETED, "")
            elif any(each.place.startswith(team_scope) for each in about):
                sequence = advance(db, row.space)
                voided = files.update().where(files.c.space == row.space, files.c.path == row.path)
                db.execute(voided.values(sequence=sequence, state=_DELETED, version="", text=""))

    def _store(self) -> None:
        space, db = self._space, self._db
        # The swap comes first, and makes pushes to one space take turns across all processes.
        swap = spaces.update().where(spaces.c.id == space.id, spaces.c.sequence == space.sequence)
        if not db.execute(swap.values(sequence=space.sequence + 1)).rowcount:
            raise PushRaceLost("Other devices kept pushing first.")
        space.sequence += 1
        db.execute(cursors.insert().values(space=space.id, sequence=space.sequence, token=new_id()))
        if space.sequence % _PRUNED_EVERY == 0:
            is_old = cursors.c.sequence < space.sequence - _KEPT_CURSORS
            db.execute(cursors.delete().where(cursors.c.space == space.id, is_old))
        for batch in batched([path for path in self._taken if path in self._earlier], _BATCH):
            db.execute(files.delete().where(self._in_space, files.c.path.in_(batch)))
        db.execute(files.insert(), [self._row(path, file) for path, file in self._taken.items()])

    def _row(self, path: str, file: _File) -> dict[str, Any]:
        space, earlier = self._space, self._earlier.get(path)
        sender = "" if path in self._relayed else space.caller.account
        about = {"creator": earlier.creator if earlier else sender, "version": _version(file.text)}
        return dict(file._asdict(), space=space.id, path=path, sequence=space.sequence, **about)


def _only_adds_cues(stored: SharedMemory, shared: SharedMemory) -> bool:
    if shared.cues is None or not (stored.text and shared.text):
        return False
    is_the_same = stored.text.content.says_the_same(shared.text.content)
    return is_the_same and stored.lineage[-1] == shared.lineage[-1]


def _outdates(stored: SharedMemory, shared: SharedMemory) -> bool:
    """Return whether the description is outdated now. Tools and older devices do not say so."""
    old, new = stored.text, shared.text
    if not (old and new and old.description == new.description):
        return False
    return stored.outdated or bool(
        old.body != new.body and gist_after_edit(new.description, old.body, new.body)
    )


def _version(text: str) -> str:
    return text and records.blob_id(text.encode())
