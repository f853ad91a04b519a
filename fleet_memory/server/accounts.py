"""Accounts, their keys and their teams, as the server's operator manages them."""

import re
import secrets
from typing import Any, NamedTuple

import sqlalchemy as sa

from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput, NotFound
from fleet_memory.core.ids import digest, new_id
from fleet_memory.core.limits import WORD_CHARACTERS, refuse_secret
from fleet_memory.core.permissions import Rights, Role
from fleet_memory.core.remote_urls import SERVER_KEY_PREFIX
from fleet_memory.core.text import shorten, storable
from fleet_memory.platform.checkout import Checkout
from fleet_memory.server.tables import accounts, audit, cursors, files, keys, members, spaces
from fleet_memory.sync.records import FORMAT_PATH, blob_id, format_mark

REMOVED = "removed"
# A name's pattern, its greatest length, and the pattern in words.
_NAME = (r"\w[\w.@+-]*", 64, "letters, digits and . @ + - _")
_TEAM_NAME = ("[a-z0-9]+(-[a-z0-9]+)*", WORD_CHARACTERS, "letters, digits and single hyphens")


class Caller(NamedTuple):
    """The holder of a key."""

    account: str
    name: str
    device: str
    rights: Rights
    project: str
    team: str
    is_revoked: bool


def caller_with(db: sa.Connection, key: str) -> Caller | None:
    query = sa.select(keys, accounts.c.name).join(accounts, accounts.c.id == keys.c.account)
    if (row := db.execute(query.where(keys.c.hash == digest(key))).first()) is None:
        return None
    reach = (Rights(row.rights), row.project, row.team)
    return Caller(row.account, row.name, row.device, *reach, row.is_revoked)


def audit_row(caller: Caller | None, action: str, team: str, subject: str) -> dict[str, Any]:
    """Return an entry of the audit log. Without a caller, it is the operator's."""
    who = {"account": caller.name if caller else "", "device": caller.device if caller else ""}
    return dict(who, id=new_id(), at=clock.now(), action=action, team=team, subject=subject)


def advance(db: sa.Connection, space: str) -> int:
    """Give a space a new cursor outside a push, and return its sequence number."""
    step = spaces.update().where(spaces.c.id == space).values(sequence=spaces.c.sequence + 1)
    sequence: int = db.execute(step.returning(spaces.c.sequence)).scalar_one()
    db.execute(cursors.insert().values(space=space, sequence=sequence, token=new_id()))
    return sequence


class Accounts:
    """Use it within one transaction."""

    def __init__(self, db: sa.Connection) -> None:
        self._db = db

    def add(self, name: str, device: str) -> str:
        """Add an account, and return the key of its first device."""
        name = _valid_name(name, "An account's")
        if self._db.scalar(sa.select(accounts.c.id).where(accounts.c.name == name)):
            advice = "`fleet-memory team-server keys add` gives it a key."
            raise InvalidInput(f"{name} exists. {advice}")
        self._insert(accounts, id=(id_ := new_id()), name=name, is_removed=False)
        self._add_space(id_, None, False)
        self._log("account added", "", name)
        return self.add_key(name, device, Rights.WRITE)

    def remove(self, name: str) -> None:
        """Revoke an account's keys, take it out of its teams, and erase its own memories."""
        id_ = self._account(name)
        self._update(keys, keys.c.account == id_, is_revoked=True)
        self._update(members, members.c.account == id_, role=REMOVED)
        # The name is freed, so that a later person of that name starts with nothing.
        self._update(accounts, accounts.c.id == id_, is_removed=True, name=f"#{id_}")
        self._db.execute(spaces.delete().where(spaces.c.id == id_))
        for table in (files, cursors):
            self._db.execute(table.delete().where(table.c.space == id_))
        self._log("account removed", "", name.lower())

    def names(self) -> list[str]:
        query = sa.select(accounts.c.name).where(~accounts.c.is_removed).order_by(accounts.c.name)
        return list(self._db.scalars(query))

    def add_key(
        self,
        name: str,
        device: str,
        rights: Rights,
        project: str | None = None,
        team: str | None = None,
    ) -> str:
        id_, device = self._account(name), _valid_name(device, "A device's")
        if any(each["device"] == device for each in self.keys(name)):
            raise InvalidInput(f"{device} has a key. Revoke it first, or choose another name.")
        key = SERVER_KEY_PREFIX + secrets.token_hex(24)
        project = "" if project is None else Checkout.elsewhere(project).remote
        if team is not None:
            self._team(team)
        reach = {"rights": rights.value, "project": project, "team": (team or "").lower()}
        about = {"account": id_, "device": device, "created": clock.now(), **reach}
        self._insert(keys, hash=digest(key), is_revoked=False, **about)
        self._log("key added", "", f"{name.lower()} {device}")
        return key

    def revoke_key(self, name: str, device: str) -> None:
        chosen = (keys.c.account == self._account(name)) & (keys.c.device == device.lower())
        if not self._update(keys, chosen & ~keys.c.is_revoked, is_revoked=True):
            raise NotFound(f"{name} has no device named {shorten(device, 64)!r}.")
        self._log("key revoked", "", f"{name} {device}".lower())

    def keys(self, name: str) -> list[dict[str, str]]:
        shown = (keys.c.device, keys.c.rights.label("access"), keys.c.project, keys.c.team)
        chosen = (keys.c.account == self._account(name), ~keys.c.is_revoked)
        query = sa.select(*shown, keys.c.created).where(*chosen).order_by(keys.c.created)
        rows = self._db.execute(query).mappings()
        return [dict(row) | {"created": clock.iso(row["created"])} for row in rows]

    def put_team(self, team: str, needs_review: bool | None) -> None:
        team = _valid_name(team, "A team's", _TEAM_NAME)
        if not self._db.scalar(sa.select(spaces.c.id).where(spaces.c.team == team)):
            self._add_space(new_id(), team, bool(needs_review))
        elif needs_review is not None:
            self._update(spaces, spaces.c.team == team, needs_review=needs_review)
        self._log("team set", team, {None: "", True: "review", False: "no review"}[needs_review])

    def set_role(self, team: str, name: str, role: Role | None) -> None:
        """Give an account a role in a team, or with None remove it."""
        space = self._team(team)
        id_, value = self._account(name), role.value if role else REMOVED
        chosen = (members.c.space == space) & (members.c.account == id_)
        if not self._update(members, chosen, role=value):
            if role is None:
                raise NotFound(f"{name} is not in {team}.")
            self._insert(members, space=space, account=id_, role=value)
        # So a backup from before this is behind every device that has synced since.
        advance(self._db, space)
        self._log(f"member {value}", team.lower(), name.lower())

    def teams(self) -> list[dict[str, Any]]:
        query = sa.select(spaces).where(spaces.c.team.is_not(None)).order_by(spaces.c.team)
        found = {
            row.id: {"name": row.team, "review": row.needs_review, "members": {}}
            for row in self._db.execute(query)
        }
        query = sa.select(members, accounts.c.name).where(accounts.c.id == members.c.account)
        query = query.where(members.c.role != REMOVED).order_by(accounts.c.name)
        for row in self._db.execute(query):
            found[row.space]["members"][row.name] = row.role
        return list(found.values())

    def audit(self, limit: int) -> list[dict[str, str]]:
        rows = self._db.execute(sa.select(audit).order_by(audit.c.at.desc()).limit(limit))
        return [dict(row) | {"at": clock.iso(row["at"])} for row in rows.mappings()]

    def _account(self, name: str) -> str:
        chosen = (accounts.c.name == storable(name.lower()), ~accounts.c.is_removed)
        if id_ := self._db.scalar(sa.select(accounts.c.id).where(*chosen)):
            return str(id_)
        raise NotFound(f"No account is named {shorten(name, 64)!r}.")

    def _team(self, team: str) -> str:
        if id_ := self._db.scalar(sa.select(spaces.c.id).where(spaces.c.team == team.lower())):
            return str(id_)
        advice = "`fleet-memory team-server teams add` adds one."
        raise NotFound(f"No team is named {shorten(team, 64)!r}. {advice}")

    def _add_space(self, id_: str, team: str | None, needs_review: bool) -> None:
        self._insert(spaces, id=id_, team=team, needs_review=needs_review, sequence=0)
        self._insert(cursors, space=id_, sequence=0, token=new_id())
        mark = format_mark(is_team=bool(team))
        about = {"space": id_, "place": "", "state": "", "creator": "", "sequence": 0}
        about |= {"path": FORMAT_PATH, "kind": FORMAT_PATH}
        self._insert(files, version=blob_id(mark), text=mark.decode(), **about)

    def _log(self, action: str, team: str, subject: str) -> None:
        self._insert(audit, **audit_row(None, action, team, subject))

    def _insert(self, table: sa.Table, /, **values: Any) -> None:
        self._db.execute(table.insert().values(values))

    def _update(self, table: sa.Table, chosen: sa.ColumnElement[bool], /, **values: Any) -> int:
        return self._db.execute(table.update().where(chosen).values(values)).rowcount


def _valid_name(name: str, whose: str, shape: tuple[str, int, str] = _NAME) -> str:
    pattern, most, about = shape
    if len(name := name.lower()) > most or not re.fullmatch(pattern, name):
        raise InvalidInput(f"{whose} name has at most {most} characters: {about}.")
    refuse_secret(name, f"{whose} name")
    return name
