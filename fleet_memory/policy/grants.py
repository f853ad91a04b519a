"""Who may reach `serve`, and with which secret. Only the secrets' hashes are stored."""

import re
import secrets
from enum import StrEnum
from typing import Any, NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput, NotFound
from fleet_memory.core.ids import digest, new_id
from fleet_memory.core.permissions import Access
from fleet_memory.store.store import Store

PREFIX = "fleetmem_"
"""The prefix of every issued secret. The secret scan knows it, keeping keys out of memories."""
SIGN_IN_SECONDS = 10 * clock.MINUTE
SESSION_SECONDS = 7 * clock.DAY
_NAME = re.compile(r"\w[\w.-]{0,39}")


class GrantKind(StrEnum):
    TOKEN = "token"
    OAUTH = "oauth"
    DEVICE = "device"


class SecretUse(StrEnum):
    BEARER = "bearer"
    REFRESH = "refresh"
    SIGN_IN = "sign-in"
    SESSION = "session"
    """The owner's login session in the web console."""


class Grant(NamedTuple):
    id: str
    kind: GrantKind
    name: str
    access: Access
    """The access granted to the tools or, for a device, to the sync hub."""
    conversations: bool
    client: str
    created: float
    last_used: float | None
    trusted: bool = False
    """Whether its changes to user and team scope apply without the user's approval."""

    def to_json(self) -> dict[str, Any]:
        keys = ("id", "kind", "name", "access", "conversations", "trusted")
        shown = {key: getattr(self, key) for key in keys}
        used = self.last_used and clock.iso(self.last_used)
        return shown | {"created": clock.iso(self.created), "last_used": used}


class Grants:
    def __init__(self, store: Store) -> None:
        self._tables = store.grants
        self.put, self.transaction = self._tables.put, store.transaction
        self.oauth_client = self._tables.oauth_client
        self.register_oauth_client = self._tables.register_oauth_client

    def all(self, *kinds: GrantKind) -> list[Grant]:
        return [grant for grant in map(_grant, self._tables.rows()) if grant.kind in kinds]

    def find(self, name: str, *kinds: GrantKind) -> Grant | None:
        return next((each for each in self.all(*kinds) if name in (each.name, each.id)), None)

    def named(self, name: str, *kinds: GrantKind) -> Grant:
        if grant := self.find(name, *kinds):
            return grant
        raise NotFound(f"No {kinds[0]} is named {name!r}. `fleet-memory {kinds[0]}s` lists them.")

    def create(
        self,
        kind: GrantKind,
        name: str,
        access: Access,
        conversations: bool = False,
        client: str = "",
    ) -> Grant:
        if not _NAME.fullmatch(name):
            raise InvalidInput("A name has up to 40 letters, digits, dots and hyphens.").at("name")
        rivals = [kind] if kind is GrantKind.DEVICE else [GrantKind.TOKEN, GrantKind.OAUTH]
        with self.transaction():
            if self.find(name, *rivals):
                taken = f"A {kind} is named {name!r} already. Choose another name."
                raise InvalidInput(taken).at("name")
            grant = Grant(new_id(), kind, name, access, conversations, client, clock.now(), None)
            self.put(grant)
        return grant

    def issue(
        self, grant_id: str, use: SecretUse = SecretUse.BEARER, seconds: float | None = None
    ) -> str:
        """Create and return a secret for a grant, replacing its previous one for this use."""
        secret = PREFIX + secrets.token_hex(24)
        self._tables.put_secret(digest(secret), grant_id, use, seconds and clock.now() + seconds)
        return secret

    def holder(self, secret: str, use: SecretUse = SecretUse.BEARER) -> Grant | None:
        grant_id = self._tables.holder_id(digest(secret), use)
        return next((each for each in self.all(*GrantKind) if each.id == grant_id), None)

    def use(self, secret: str) -> Grant | None:
        """Return the holder of a bearer secret, and note the use, at most once a minute."""
        grant = self.holder(secret)
        if grant and abs(clock.now() - (grant.last_used or 0)) > clock.MINUTE:
            self._tables.note_use(grant.id)
        return grant

    def revoke(self, grant: Grant) -> None:
        self._tables.delete(grant.id)

    def sign_in_code(self) -> str:
        """Return a new console sign-in code. Whoever can run our commands counts as the owner."""
        return self.issue(new_id(), SecretUse.SIGN_IN, SIGN_IN_SECONDS)

    def start_session(self, sign_in_code: str) -> str | None:
        with self.transaction():
            if not self.spend(sign_in_code, SecretUse.SIGN_IN):
                return None
            return self.issue(new_id(), SecretUse.SESSION, SESSION_SECONDS)

    def is_session(self, secret: str) -> bool:
        return bool(self._tables.holder_id(digest(secret), SecretUse.SESSION))

    def end_sessions(self) -> None:
        self._tables.delete_secrets(SecretUse.SESSION, SecretUse.SIGN_IN)

    def create_token(
        self, name: str, access: Access, conversations: bool, trusted: bool = False
    ) -> tuple[Grant, str]:
        with self.transaction():
            grant = self.create(GrantKind.TOKEN, name, access, conversations)
            self.put(grant := grant._replace(trusted=trusted))
            return grant, self.issue(grant.id)

    def spend(self, secret: str, use: SecretUse) -> bool:
        """Consume a single-use secret, and return whether it was valid."""
        with self.transaction():
            if is_valid := bool(self._tables.holder_id(digest(secret), use)):
                self._tables.delete_secrets(digest(secret))
        return is_valid


def _grant(row: tuple[Any, ...]) -> Grant:
    id_, kind, name, access, conversations, *rest, trusted = row
    typed = (GrantKind(kind), name, Access(access), bool(conversations))
    return Grant._make([id_, *typed, *rest, bool(trusted)])
