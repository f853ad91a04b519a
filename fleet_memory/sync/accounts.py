"""Whose memories a home holds, so that another account's key never gets them."""

import contextlib
import json
from typing import TYPE_CHECKING, NamedTuple

from fleet_memory.adapters.remote import (
    ANSWER_SECONDS,
    Changes,
    Offline,
    Rejected,
    RemoteAddress,
    Unanswered,
)
from fleet_memory.core.errors import NotAllowed
from fleet_memory.core.remote_urls import SERVER_KEY_PREFIX, split_team_url
from fleet_memory.platform import files
from fleet_memory.platform.home import Home
from fleet_memory.runtime import Runtime
from fleet_memory.store.remotes import PERSONAL, JoinedRemote
from fleet_memory.sync.device_key import key_for
from fleet_memory.sync.records import memory_path
from fleet_memory.sync.remotes import hub

if TYPE_CHECKING:
    from fleet_memory.sync.remotes.server import ServerRemote

_NO_ACCOUNTS = "none"
"""The id of an owner whose remote has no accounts, as with git."""


class Account(NamedTuple):
    """What a team server says of a key."""

    id: str
    name: str
    """Empty if the key is revoked."""
    project: str
    team: str
    teams: int = 0
    """How many teams it could save to; 0 if the server does not say."""

    @property
    def narrowing(self) -> tuple[str, str]:
        return self.project, self.team


class Owner(NamedTuple):
    """The account as which a remote was synced. With no id, nobody could say."""

    server: str
    id: str
    name: str


def server_at(runtime: Runtime, url: str, key: str) -> "ServerRemote":
    from fleet_memory.sync.remotes.server import ServerRemote

    address = RemoteAddress(url, key, runtime.home.mirrors, runtime.env, timeout=ANSWER_SECONDS)
    return ServerRemote(address)


def account_of(runtime: Runtime, url: str, key: str) -> Account | None:
    """Ask a server whose key this is. Return None if it cannot say, or raise `Offline`."""
    if not key.startswith(SERVER_KEY_PREFIX):
        return None
    server = server_at(runtime, url, key)
    with contextlib.closing(server), contextlib.suppress(NotAllowed, Rejected):
        found = server.account()
        return Account(**{key: found[key] for key in Account._fields if key in found})
    return None


def asks_for_a_key(runtime: Runtime, url: str, refusal: Exception) -> bool:
    """Return whether a remote that git could not read is one of our own servers."""
    if not url.startswith(("http://", "https://")) or isinstance(refusal, Unanswered):
        return False
    if url.rstrip("/").endswith(hub.PATH):
        return isinstance(refusal, NotAllowed)
    with contextlib.suppress(Offline, Rejected):
        try:
            with contextlib.closing(server_at(runtime, url, SERVER_KEY_PREFIX)) as server:
                server.account()
        except NotAllowed:  # which only the server's own kind of refusal becomes
            return True
    return False


def check_account(home: Home, remote: JoinedRemote, changes: Changes) -> None:
    """Refuse to sync as another account than before. The first sync records the account."""
    if not changes.account:
        return
    owners = recorded_owners(home)
    if (owner := owners.get(remote.id)) and owner.id not in ("", _NO_ACCOUNTS, changes.account):
        raise _refusal(owner)
    if (now := Owner(split_team_url(remote.url)[0], changes.account, changes.member)) != owner:
        _record(home, owners | {remote.id: now})


def refuse_another_account(
    runtime: Runtime, remote_id: str, url: str, key: str, listing: Changes | None
) -> None:
    """Refuse a server's key, unless it is of the account whose memories it would get."""
    owners = _rivals(runtime, remote_id, url, key)
    account = account_of(runtime, url, key) if owners else None
    for id_, owner in owners.items():
        if owner.id:
            is_same = bool(account and owner.id == account.id)
        else:
            is_same = bool(listing and _seems_the_same(runtime, id_, listing))
        if not is_same:
            raise _refusal(owner)


def _seems_the_same(runtime: Runtime, remote_id: str, listing: Changes) -> bool:
    """Judge by the name that a team knew the user by, or by a memory that was synced before."""
    if team := runtime.store.teams.get(remote_id):
        return team.member == listing.member
    synced = runtime.store.sync_bases.blobs(PERSONAL)
    return any(memory_path(id_) in listing.versions for id_ in synced)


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
    """Before a remote and its key go, record whose it is, if no sync has done that."""
    owners = recorded_owners(runtime.home)
    if remote.id not in owners and _has_synced(runtime, remote):
        is_a_server = key_for(runtime.home, remote.url).startswith(SERVER_KEY_PREFIX)
        owner = _owner_by_key(runtime, remote) if is_a_server else Owner("", _NO_ACCOUNTS, "")
        _record(runtime.home, owners | {remote.id: owner})


def _rivals(runtime: Runtime, remote_id: str, url: str, key: str) -> dict[str, Owner]:
    """Return the owners that a key must match: of the user's own memories, and on its server."""
    server, owners = split_team_url(url)[0], recorded_owners(runtime.home)
    remotes = runtime.store.remotes

    def matters(id_: str, its_server: str) -> bool:
        return id_ == remote_id == PERSONAL or its_server == server

    was_left = not remotes.get(PERSONAL) and runtime.store.sync_bases.blobs(PERSONAL)
    if was_left:  # its owner may be unknown
        owners.setdefault(PERSONAL, Owner("", "", ""))
    for remote in remotes.all():
        its_key, its_server = key_for(runtime.home, remote.url), split_team_url(remote.url)[0]
        is_a_server = its_key.startswith(SERVER_KEY_PREFIX) or its_server == server
        is_unknown = remote.id not in owners and is_a_server and matters(remote.id, its_server)
        if its_key == key:
            owners.pop(remote.id, None)
        elif is_unknown and _has_synced(runtime, remote):
            owners[remote.id] = _owner_by_key(runtime, remote)
    known = ((id_, owner) for id_, owner in owners.items() if owner.id != _NO_ACCOUNTS)
    return {id_: owner for id_, owner in known if matters(id_, owner.server)}


def _owner_by_key(runtime: Runtime, remote: JoinedRemote) -> Owner:
    server = split_team_url(remote.url)[0]
    with contextlib.suppress(Offline):
        if account := account_of(runtime, remote.url, key_for(runtime.home, remote.url)):
            return Owner(server, account.id, account.name)
    return Owner(server, "", "")


def _has_synced(runtime: Runtime, remote: JoinedRemote) -> bool:
    return bool(remote.synced_at or runtime.store.sync_bases.blobs(remote.id))


def _record(home: Home, owners: dict[str, Owner]) -> None:
    files.write_atomically(home.keys / ".owners", json.dumps(owners).encode())


def _refusal(owner: Owner) -> NotAllowed:
    whose = f"the account {owner.name}" if owner.name else "an account"
    whose += f" on {owner.server}" if owner.server else " that it synced as before"
    cause = (
        f"This home holds the memories of {whose}, and that key is not known to "
        "be of the same account, so nothing was sent. Give another account a home of its own."
    )
    error = NotAllowed(f"{cause} If both are yours, join with --bring to send the memories along.")
    return error.at("bring", f"{cause} If both are yours, tick the box to send the memories along.")
