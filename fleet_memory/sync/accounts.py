"""Whose memories a home holds, so that another account's key never gets them."""

from __future__ import annotations

import contextlib
import json
from typing import NamedTuple

from fleet_memory.adapters.remote import ANSWER_SECONDS, Changes, Offline, Rejected, RemoteAddress
from fleet_memory.core.errors import NotAllowed
from fleet_memory.platform import files
from fleet_memory.platform.home import Home
from fleet_memory.runtime import Runtime
from fleet_memory.store.remotes import PERSONAL, JoinedRemote, Remotes
from fleet_memory.store.sync_bases import SyncBases
from fleet_memory.sync.device_key import key_for
from fleet_memory.sync.urls import SERVER_KEY_PREFIX, split_team_url


class Account(NamedTuple):
    """What a team server says of a key."""

    id: str
    name: str
    """Empty if the key is revoked."""
    project: str
    team: str

    @property
    def narrowing(self) -> tuple[str, str]:
        return self.project, self.team


class Owner(NamedTuple):
    """The account as which a remote was synced. With no id, its server could not say."""

    server: str
    id: str
    name: str


def account_of(runtime: Runtime, url: str, key: str) -> Account | None:
    """Ask a server whose key this is. Return None if it cannot say, or raise `Offline`."""
    if not key.startswith(SERVER_KEY_PREFIX):
        return None
    from fleet_memory.sync.remotes.server import ServerRemote

    address = RemoteAddress(url, key, runtime.home.mirrors, runtime.env, timeout=ANSWER_SECONDS)
    with (
        contextlib.closing(ServerRemote(address)) as server,
        contextlib.suppress(NotAllowed, Rejected),
    ):
        found = server.account()
        return Account._make(found[field] for field in Account._fields)
    return None


def check_account(home: Home, remote: JoinedRemote, changes: Changes) -> None:
    """Refuse to sync as another account than before. The first sync records the account."""
    if not changes.account:
        return
    owners = recorded_owners(home)
    if (owner := owners.get(remote.id)) and owner.id not in ("", changes.account):
        raise _refusal(owner)
    if (now := Owner(split_team_url(remote.url)[0], changes.account, changes.member)) != owner:
        _record(home, owners | {remote.id: now})


def refuse_another_account(runtime: Runtime, remote_id: str, url: str, key: str) -> None:
    """Refuse a server's key, unless it is of the account whose memories it would get."""
    owners = _rivals(runtime, remote_id, url, key)
    account = account_of(runtime, url, key) if owners else None
    for owner in owners:
        if account is None or owner.id != account.id:
            raise _refusal(owner)


def forget_owners(home: Home, remote_id: str, url: str = "") -> None:
    """Let another account take over a remote, and those on the server at `url`."""
    owners, server = recorded_owners(home), split_team_url(url)[0]
    kept = {id_: each for id_, each in owners.items() if id_ != remote_id and each.server != server}
    if kept != owners:
        _record(home, kept)


def recorded_owners(home: Home) -> dict[str, Owner]:
    """Return the owners by remote. They are kept in a file, which outlives a lost database."""
    saved = json.loads(files.read_if_present(home.keys / ".owners") or b"{}")
    return {remote_id: Owner(*owner) for remote_id, owner in saved.items()}


def record_owner(runtime: Runtime, remote: JoinedRemote) -> None:
    """Before a remote's key goes, record whose it is, if no sync has done that."""
    owners = recorded_owners(runtime.home)
    if remote.id not in owners and (owner := _owner_by_key(runtime, remote)):
        _record(runtime.home, owners | {remote.id: owner})


def _rivals(runtime: Runtime, remote_id: str, url: str, key: str) -> list[Owner]:
    """Return the owners that a key must match: of the user's own memories, and on its server."""
    server, owners = split_team_url(url)[0], recorded_owners(runtime.home)

    def matters(id_: str, its_server: str) -> bool:
        return id_ == remote_id == PERSONAL or its_server == server

    for remote in Remotes(runtime.store.db).all():
        if key_for(runtime.home, remote.url) == key:
            owners.pop(remote.id, None)
        elif remote.id not in owners and matters(remote.id, split_team_url(remote.url)[0]):
            owners |= {remote.id: found} if (found := _owner_by_key(runtime, remote)) else {}
    return [owner for id_, owner in owners.items() if matters(id_, owner.server)]


def _owner_by_key(runtime: Runtime, remote: JoinedRemote) -> Owner | None:
    key, server = key_for(runtime.home, remote.url), split_team_url(remote.url)[0]
    has_synced = remote.synced_at or SyncBases(runtime.store.db).blobs(remote.id)
    if not (key.startswith(SERVER_KEY_PREFIX) and has_synced):
        return None
    with contextlib.suppress(Offline):
        if account := account_of(runtime, remote.url, key):
            return Owner(server, account.id, account.name)
    return Owner(server, "", "")


def _record(home: Home, owners: dict[str, Owner]) -> None:
    files.write_atomically(home.keys / ".owners", json.dumps(owners).encode())


def _refusal(owner: Owner) -> NotAllowed:
    whose = f"the account {owner.name}" if owner.name else "an account"
    cause = (
        f"This home holds the memories of {whose} on {owner.server}, and that key is not known to "
        "be of the same account, so nothing was sent. Give another account a home of its own."
    )
    return NotAllowed(
        f"{cause} If both are yours, join with --bring to send the memories along."
    ).at("bring", f"{cause} If both are yours, tick the box to send the memories along.")
