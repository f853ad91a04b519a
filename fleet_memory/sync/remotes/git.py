"""A git remote, through a bare, shallow copy of its branch that can be deleted at any time."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator, Mapping

from fleet_memory.adapters import remote
from fleet_memory.core import clock
from fleet_memory.core.errors import NotAllowed, StoreUnavailable
from fleet_memory.core.paths import is_absolute
from fleet_memory.core.remote_urls import PROTOCOLS
from fleet_memory.platform import terminal
from fleet_memory.platform.files import read_if_present, remove_tree
from fleet_memory.platform.git import GitRepo, data_block
from fleet_memory.platform.remote_git import RemoteFailed, RemoteTimedOut
from fleet_memory.sync.records import LARGEST_FILE, blob_id
from fleet_memory.sync.remotes.parts import PART_BYTES, Files, TooLarge, push_in_parts, size_of

BRANCH = "refs/heads/fleet-memory"
"""A branch of our own, since a purge replaces its whole history."""
_FETCHED, _OUTGOING = "refs/fetched", "refs/outgoing"
_KNOWN_TIP = "known-tip"
_SETTINGS = (
    *("core.sharedRepository=0600", "core.logAllRefUpdates=false", "core.hooksPath=/dev/null"),
    *("gc.autoDetach=false", "maintenance.autoDetach=false", "fetch.unpackLimit=100"),
    *("http.lowSpeedLimit=1", "http.lowSpeedTime=30"),  # ends a transfer that has stalled
)
_REFUSED = re.compile(
    "error: 40[13]|Authentication failed|Permission denied|could not read Username"
)
_ANSWERED = re.compile(
    "(?i)repository .*(?:not found|not exist)|repository not found|could not be found"
    "|not appear to be a git repository|error: 4\\d\\d|certificate|is this a git repository"
)
_UNTRUSTED_HOST = re.compile("Host key verification failed|HOST IDENTIFICATION HAS CHANGED")
_TOO_LARGE = re.compile("(?:HTTP|error:) 413")
_OTHER_FORMAT = "does not support this repository's hash algorithm"
_BATCH_BYTES = 16 * 1024 * 1024


class GitRemote(remote.Remote):
    """A sync remote on a git branch. The caller must hold the sync lock.

    A cursor is a commit, and a version is a blob's id.
    """

    def __init__(self, address: remote.RemoteAddress) -> None:
        self._folder, self._url, self._timeout = address.folder, address.url, address.timeout
        fixed = {"LC_ALL": "C", "GIT_ALLOW_PROTOCOL": ":".join(PROTOCOLS)}
        self._env = _with_key(address.env, address.key) | fixed
        self._repo = GitRepo(self._folder, _SETTINGS)

    def changes(self, since: str) -> remote.Changes:
        tip = self.fetch()
        if since and tip and (changed := self._changed_blobs(since, tip)) is not None:
            return remote.Changes(tip, changed, is_whole=False)
        return remote.Changes(tip, self._listing(tip), is_whole=True)

    def fetch(self) -> str:
        """Fetch and return the remote's tip commit, or "" if it has no branch of ours yet."""
        try:
            try:
                return self._fetch()
            except RemoteTimedOut:
                raise
            except (RemoteFailed, StoreUnavailable, OSError):
                if self._is_a_repository():
                    self._tip()  # if the remote answers, the fault is here
                self._recreate_mirror()
                return self._fetch()
        except RemoteTimedOut as error:
            raise remote.Unanswered(f"{self._url} did not answer. {error}") from None
        except RemoteFailed as error:
            if _UNTRUSTED_HOST.search(str(error)):
                raise NotAllowed(
                    f"ssh does not trust the host key of {self._url}. To see and confirm the key, "
                    f"run `git ls-remote {terminal.quote(self._url)}` at a terminal."
                ) from None
            if _REFUSED.search(str(error)):
                raise NotAllowed(f"{self._url} refuses this device: {error}") from None
            is_a_folder = is_absolute(self._url) or self._url.startswith("file://")
            # A folder's disk may be unmounted.
            if _ANSWERED.search(str(error)) and not is_a_folder:
                raise remote.Rejected(f"{self._url} cannot be used: {error}") from None
            raise remote.Offline(f"{self._url} cannot be reached: {error}") from None

    def _recreate_mirror(self, object_format: str = "sha1") -> None:
        with contextlib.suppress(OSError):
            remove_tree(self._folder)
        self._repo.create(object_format)

    def _mirror_format(self) -> str:
        return self._repo.run("rev-parse", "--show-object-format").decode().strip()

    def _listing(self, tip: str) -> dict[str, str]:
        """Return the blob id of each path in the `tip` commit."""
        lines = os.fsdecode(self._repo.run("ls-tree", "-rz", tip)).split("\0")[:-1] if tip else []
        entries = (line.partition("\t") for line in lines)
        return {path: about.split()[2] for about, _, path in entries}

    def _changed_blobs(self, old: str, new: str) -> dict[str, str] | None:
        """Return each changed path's blob id ("" if deleted), or None if `old` is not here."""
        if old == new:
            return {}
        try:
            found = self._repo.run("diff-tree", "-r", "-z", "--no-renames", old, new)
        except StoreUnavailable:
            return None
        parts = os.fsdecode(found).split("\0")
        changed = zip(parts[:-1:2], parts[1::2], strict=True)
        return {path: "" if about.endswith("D") else about.split()[3] for about, path in changed}

    def read(self, versions: Mapping[str, str]) -> Iterator[tuple[str, bytes | None]]:
        """Yield each path with its bytes, or with None if it is too large or not a regular file."""
        batch, total = [], 0
        for entry in self._repo.entries_for(versions) if versions else ():
            if not entry.is_file or entry.size > LARGEST_FILE:
                yield entry.path, None
                continue
            batch.append(entry)
            total += entry.size
            if total > _BATCH_BYTES:
                yield from self._repo.contents(batch).items()
                batch, total = [], 0
        if batch:
            yield from self._repo.contents(batch).items()

    def push(self, cursor: str, files: Mapping[str, bytes | None], erase: bool) -> remote.Pushed:
        """Push a commit on the tip at `cursor`, or with `erase` one that replaces all history."""
        try:
            return self._push_commit(cursor, files, erase)
        except TooLarge:  # only trying tells, since git compresses and few hosts have a limit
            most = min(size_of(files) // 2, PART_BYTES)
            pushed = push_in_parts(self._push_commit, cursor, files, most)
        if not erase:
            return pushed
        # Only from a shallow repository does git leave a new root's known files out of a push.
        if pushed.cursor and not (shallow := self._folder / "shallow").exists():
            shallow.write_bytes(f"{pushed.cursor}\n".encode())
        return dataclasses.replace(pushed, cursor=self._push_commit(pushed.cursor, {}, True).cursor)

    def _push_commit(self, cursor: str, files: Files, erase: bool = False) -> remote.Pushed:
        stream = [
            f"reset {_OUTGOING}\ncommit {_OUTGOING}\nmark :1\n".encode(),
            f"committer fleet-memory <> {int(clock.now())} +0000\n".encode(),
            data_block(b"Sync"),
        ]
        if cursor and erase:
            tree = self._repo.run("rev-parse", f"{cursor}^{{tree}}").decode().strip()
            stream.append(f'M 040000 {tree} ""\n'.encode())
        elif cursor:
            stream.append(f"from {cursor}\n".encode())
        for path, data in files.items():
            if data is None:
                stream.append(f"D {path}\n".encode())
            else:
                stream += [f"M 100644 inline {path}\n".encode(), data_block(data)]
        given = b"".join([*stream, b"\nget-mark :1\ndone\n"])
        made = self._repo.run("fast-import", "--quiet", "--force", "--done", stdin=given)
        object_format = _format_of(made.decode().strip())
        lease = f"--force-with-lease={BRANCH}:{cursor}"
        push = ("push", "--porcelain", "--no-signed", "--no-follow-tags", lease)
        try:
            self._repo.talk(*push, "--", self._url, f"{_OUTGOING}:{BRANCH}", env=self._env)
        except RemoteFailed as error:
            if _TOO_LARGE.search(str(error)):
                raise TooLarge(self._url) from None
            # A remote without our branch has shown no id, so only now do we learn its format.
            if _OTHER_FORMAT in str(error) and not cursor and object_format == "sha1":
                self._recreate_mirror("sha256")
                return self._push_commit(cursor, files, erase)
            if _OTHER_FORMAT in str(error):
                self._recreate_mirror()
                raise remote.PushRaceLost("The remote was replaced.") from None
            if self.fetch() != cursor:
                raise remote.PushRaceLost("Other devices kept pushing first.") from None
            raise remote.Rejected(f"{self._url} refused the changes: {error}") from None
        versions = {
            path: "" if data is None else blob_id(data, object_format)
            for path, data in files.items()
        }
        return remote.Pushed(self._keep_tip(made.strip()), versions)

    def _is_a_repository(self) -> bool:
        with contextlib.suppress(StoreUnavailable, OSError):
            if (self._folder / "HEAD").exists():
                return bool(self._repo.run("rev-parse", "--git-dir"))
        return False

    def _fetch(self) -> str:
        if not (self._folder / "HEAD").exists():
            self._recreate_mirror()
        if not (tip := self._tip()) or tip == self._known_tip():
            return tip
        if _format_of(tip) != self._mirror_format():
            self._recreate_mirror(_format_of(tip))
        # Without the older commits, no forgotten text comes along.
        depth = [] if (self._folder / "shallow").exists() else ["--depth=1"]
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--write-fetch-head", *depth)
        self._repo.talk("fetch", *options, "--", self._url, f"+{BRANCH}:{_FETCHED}", env=self._env)
        return self._keep_tip((self._folder / "FETCH_HEAD").read_bytes().split()[0])

    def _tip(self) -> str:
        """Ask for the remote's tip. The answer is small, so it must come within seconds."""
        asking = ("ls-remote", "--", self._url, BRANCH)
        refs = self._repo.talk(*asking, env=self._env, seconds=self._timeout).decode().splitlines()
        return next((ref.split()[0] for ref in refs if ref.endswith(f"\t{BRANCH}")), "")

    def _known_tip(self) -> str:
        """Return the commit that was last fetched or pushed, which need not be fetched again."""
        return (read_if_present(self._folder / _KNOWN_TIP) or b"").decode(errors="replace")

    def _keep_tip(self, commit: bytes) -> str:
        (self._folder / _KNOWN_TIP).write_bytes(commit)
        return commit.decode()


def _format_of(object_id: str) -> str:
    return "sha256" if len(object_id) == 64 else "sha1"


def _with_key(env: Mapping[str, str], key: str) -> dict[str, str]:
    """Return the environment with a hub's key for git, which no argument may show."""
    if not key:
        return dict(env)
    settings = {
        "http.extraHeader": f"Authorization: Bearer {key}",
        "http.followRedirects": "false",  # the header would go along
    }
    given = env.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    added = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (name, value) in enumerate(settings.items(), first):
        added |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return {**env, **added}
