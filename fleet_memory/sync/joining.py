"""Joining a remote. A key or a code that does not fit is refused before anything changes."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from fleet_memory.adapters.remote import Changes, Offline, Rejected, Remote, Unanswered
from fleet_memory.core.errors import FleetMemoryError, InvalidInput, NotAllowed, StoreUnavailable
from fleet_memory.core.remote_urls import SERVER_KEY_PREFIX
from fleet_memory.platform.locks import locked
from fleet_memory.runtime import Runtime
from fleet_memory.store.remotes import PERSONAL, JoinedRemote, Remotes
from fleet_memory.sync import device_key, engine
from fleet_memory.sync.accounts import (
    asks_for_a_key,
    forget_owners,
    record_owner,
    refuse_another_account,
)
from fleet_memory.sync.device_key import code_for, keep_code, keep_key, key_for
from fleet_memory.sync.pull import check_format_of
from fleet_memory.sync.records import ENCRYPTED_MARK, FORMAT_PATH, format_mark

_Prepare = Callable[[str], None]


class Invitation(NamedTuple):
    url: str
    key: str = ""
    code: str = ""
    encrypt: bool | Callable[[], bool] = False
    """Whether to encrypt the remote, or a question to ask if it is still empty."""
    project: str = ""
    must_answer: bool = False
    """Whether to refuse a remote that cannot be reached, in place of trying it again later."""
    refuses_plain: bool = False
    """Whether to encrypt a git remote that is empty, and refuse one that is in use unencrypted."""
    brings: bool = False
    """Whether the memories may go to another account, or a team's to another remote."""

    @property
    def is_for_a_server(self) -> bool:
        return self.key.startswith(SERVER_KEY_PREFIX)


def join_checked(
    runtime: Runtime, remote_id: str, given: Invitation, prepare: _Prepare | None = None
) -> None:
    """Join a remote. `prepare` is given the name that it knows the user by, if all is in order."""
    home, url, remotes = runtime.home, given.url, runtime.store.remotes
    if given.key:
        device_key.check_key(url, given.key)
    key, code = given.key or key_for(home, url), given.code or code_for(home, url)
    given = given._replace(key=key, code=code)
    if given.is_for_a_server and (given.code or given.encrypt is True):
        cause = "A team server checks what it is sent, so only a git remote is encrypted."
        raise InvalidInput(cause).at("code")
    joined = JoinedRemote(remote_id, url, project=given.project)
    with locked(home.lock("sync"), -1):
        engine.refuse_if_in_use(runtime.store, remote_id, url)
        device_key.recover_attachment(runtime.store)
        earlier = remotes.get(remote_id)
        was_encrypted = bool(earlier and (earlier.needs_code or code_for(home, earlier.url)))
        changes = probe(runtime, joined, given, was_encrypted)
        if not given.brings:
            if given.is_for_a_server:
                refuse_another_account(runtime, remote_id, url, given.key, changes)
            _refuse_an_attached_home(earlier, given)
        elif given.is_for_a_server:
            forget_owners(home, remote_id, url)
        if earlier and earlier.url != url and not given.is_for_a_server:
            record_owner(runtime, earlier)
        if _is_to_be_encrypted(given, changes, was_encrypted):
            _encrypt(runtime, joined, given)
        elif given.code:
            keep_code(home, url, given.code)
        if given.key != key_for(home, url):
            keep_key(home, url, given.key)
        if prepare:
            prepare(changes.member if changes else "")
    if remote_id == PERSONAL:
        device_key.keep_attachment(home, given.project)
    engine.join(runtime.store, remote_id, url)
    _note_joining(remotes, joined, has_answered=changes is not None)
    if earlier and earlier.url != url and key_for(home, earlier.url).startswith(SERVER_KEY_PREFIX):
        device_key.release_key(runtime.store, earlier.url)


def _refuse_an_attached_home(earlier: JoinedRemote | None, given: Invitation) -> None:
    is_attached = earlier and earlier.project and earlier.id == PERSONAL
    if earlier and is_attached and not given.project and earlier.url != given.url:
        cause = f"This home was attached to {earlier.url}, and holds its owner's memories."
        error = NotAllowed(f"{cause} If both remotes are yours, add --bring.")
        raise error.at("bring", f"{cause} If both remotes are yours, tick the box.")


def _is_to_be_encrypted(given: Invitation, changes: Changes | None, was_encrypted: bool) -> bool:
    """Decide whether to encrypt now. Memories that were sent encrypted never go in the clear."""
    if given.encrypt is True or given.code:
        return given.encrypt is True
    is_new = changes is not None and not (changes.versions or given.key)
    if was_encrypted and not is_new:
        cause = f"The remote in use is encrypted, and {given.url} is not."
        encrypt = "" if given.key else " Add --encrypt to encrypt it."
        advice = "To send your memories there unencrypted, leave the other first."
        raise InvalidInput(f"{cause}{encrypt} {advice}").at("remote", f"{cause} {advice}")
    if given.refuses_plain and not (is_new or given.key):
        raise InvalidInput(
            "That remote is in use and not encrypted, so nothing was sent. Untick this to join it "
            "as it is, or first encrypt it with `--encrypt` on a device that has joined it."
        ).at("encrypt")
    is_required = was_encrypted or given.refuses_plain
    return is_new and (is_required or (callable(given.encrypt) and given.encrypt()))


def _note_joining(remotes: Remotes, joined: JoinedRemote, has_answered: bool) -> None:
    for each in remotes.all():
        if each.id == joined.id or each.project:  # a throwaway machine's teams follow its project
            project = joined.project if joined.id == PERSONAL else each.project
            seen_tip = each.seen_tip if each.project == joined.project else ""
            needs_code = each.needs_code and not (has_answered and each.id == joined.id)
            remotes.put(replace(each, project=project, seen_tip=seen_tip, needs_code=needs_code))


def probe(
    runtime: Runtime, joined: JoinedRemote, given: Invitation, was_encrypted: bool
) -> Changes | None:
    """Return what the remote holds, or None if it fails in a way that `status` is to report."""
    must_answer = given.must_answer or was_encrypted or given.code or given.encrypt is True
    of_git = (Offline, Rejected, NotAllowed, StoreUnavailable)
    passing = (Offline,) if given.is_for_a_server else of_git
    try:
        with contextlib.closing(engine.open_remote(runtime, joined, given.key, "")) as remote:
            changes = remote.changes("")
            is_to_be_encrypted = given.encrypt is True and not _is_encrypted(remote, changes)
            if given.code and not is_to_be_encrypted:
                remote = engine.open_remote(runtime, joined, given.key, given.code)
            check_format_of(remote, changes, joined.url, joined.id != PERSONAL)
            return changes
    except passing as error:
        if not given.key and asks_for_a_key(runtime, joined.url, error):
            cause = f"{joined.url} is a team server or a hub, and lets nobody in without a key."
            raise InvalidInput(f"{cause} Add --key.").at("key", f"{cause} Give yours.") from None
        # What accepts a connection and then says nothing is more likely not the remote at all.
        if must_answer or isinstance(error, Unanswered):
            raise
    return None


def _is_encrypted(plain: Remote, changes: Changes) -> bool:
    mark = {path: version for path, version in changes.versions.items() if path == FORMAT_PATH}
    return any(data and data.startswith(ENCRYPTED_MARK) for _, data in plain.read(mark))


def _encrypt(runtime: Runtime, joined: JoinedRemote, given: Invitation) -> None:
    """Replace all that a remote holds, and its history, with encrypted files."""
    from fleet_memory.sync.remotes.encrypted import Encrypted, new_code

    with contextlib.closing(engine.open_remote(runtime, joined, given.key, "")) as plain:
        changes, code = plain.changes(""), given.code or new_code()
        sealed = Encrypted(plain, code)
        keep_code(runtime.home, joined.url, code)  # first, or a crash could lock everybody out
        if _is_encrypted(plain, changes):
            return
        files = dict(plain.read(changes.versions))
        files[FORMAT_PATH] = format_mark(joined.id != PERSONAL)
        try:
            sealed.push(changes.cursor, files, erase=True)
        except FleetMemoryError as error:
            if not _is_encrypted(plain, plain.changes("")):
                keep_code(runtime.home, joined.url, "")
            cause = "It could not be encrypted, which takes a forced push."
            raise Rejected(f"{cause} {error}") from None
