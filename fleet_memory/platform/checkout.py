"""Which repository a folder is in. Reads git's files itself: a hook cannot wait for `git`."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core import paths
from fleet_memory.core.errors import InvalidInput

# Compiled on first use, which a hook outside git never comes to.
_REMOTE_SECTION = r'(?i)\s*\[\s*remote\s+"(.*)"\s*\]'
_URL_SETTING = r'(?i)\s*url\s*=\s*+(?:"([^"]*)"|(.*?))(?<!\s)(?:\s++(?:[#;].*)?)?$'
_URL = r"(\w[\w+.-]*)://(?:[^/]*@|[^/:]*:(?!\d+/).*@)?([^/]*)(.*)"
_SCP_STYLE = r"(?s)(?:[^/]*@)?([^/:@]+):(.*)"
_HEAD_OF_A_REFTABLE = "ref: refs/heads/.invalid"


class Checkout(NamedTuple):
    """A folder's repository, or outside git the folder itself."""

    root: Path
    """The main working copy, which is the same for its subfolders and linked worktrees."""
    worktree: Path
    git_dir: Path | None = None
    common_dir: Path | None = None
    named_remote: str = ""
    """The remote of a repository on another machine, which has no local folder; else empty."""

    @classmethod
    def elsewhere(cls, url: str) -> "Checkout":
        nowhere = Path(os.devnull)
        remote = normalise_remote(url if ":" in url else f"https://{url}", nowhere)
        is_an_address = re.fullmatch(r"[^/\s]+/\S+", remote) and not paths.is_absolute(remote)
        if not is_an_address or not remote.isprintable() or remote[255:]:
            raise InvalidInput("Name the project by its git remote, such as example.com/acme/shop.")
        return cls(nowhere, nowhere, named_remote=remote)

    @property
    def remote(self) -> str:
        """The normalised URL of `origin`, else of the only remote, else ""."""
        if self.named_remote:
            return self.named_remote
        remotes = self.remotes
        url = remotes.get("origin") or (remotes.popitem()[1] if len(remotes) == 1 else "")
        return normalise_remote(url, self.root) if url else ""

    @property
    def remotes(self) -> dict[str, str]:
        """Each remote's URL by name, as configured, so it may hold a credential."""
        return _remotes(_read(self.common_dir / "config")) if self.common_dir else {}

    @property
    def branch(self) -> str:
        head = _read(self.git_dir / "HEAD").strip() if self.git_dir else ""
        if self.git_dir and head == _HEAD_OF_A_REFTABLE:
            from fleet_memory.platform.reftable import head_target

            return head_target(self.git_dir).removeprefix("refs/heads/")
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else ""

    @property
    def linked_worktrees(self) -> list[Path]:
        pointers = sorted(self.common_dir.glob("worktrees/*/gitdir")) if self.common_dir else []
        git_files = (os.path.realpath(file.parent / _read(file).strip()) for file in pointers)
        return [Path(each).parent for each in git_files]

    @property
    def superproject(self) -> "Checkout | None":
        """The repository that this one is a submodule of."""
        folders = self.worktree.parents if self.git_dir else ()
        above = next((f for f in folders if os.path.exists(f"{f}/.git")), None)
        if above is None:
            return None
        path = re.escape(self.worktree.relative_to(above).as_posix())
        entry = rf'(?m)^[ \t]*path\s*=\s*"?{path}/?"?\s*$'
        return find_checkout(above) if re.search(entry, _read(above / ".gitmodules")) else None

    @property
    def repo_fingerprint(self) -> str:
        """A value that survives a move of the repository, but differs for a new clone there."""
        for untouched in ("description", "hooks"):
            if self.common_dir and os.path.exists(self.common_dir / untouched):
                info = os.stat(self.common_dir / untouched)
                return f"{info.st_mtime_ns}:{info.st_size}:{info.st_ino}"
        return ""


def find_checkout(folder: Path) -> Checkout:
    start = Path(os.path.realpath(paths.slashed(os.fspath(folder))))
    for top in (start, *start.parents):
        if git_dir := _git_dir(top):
            common = Path(os.path.realpath(git_dir / _read(git_dir / "commondir").strip()))
            if common == git_dir:
                return Checkout(top, top, git_dir, common)
            is_inside = common.name == ".git" or _git_dir(common.parent) == common
            return Checkout(common.parent if is_inside else common, top, git_dir, common)
    return Checkout(start, start)


def place_of_file(path: str, folder: str) -> tuple[Checkout, str]:
    """Return a file's checkout and its path in it. Outside git, `folder` is tried as the top."""
    parent, name = os.path.split(paths.slashed(path))
    parent, top = os.path.realpath(parent), Path(os.path.realpath(paths.slashed(folder) or os.sep))
    checkout = find_checkout(Path(parent))
    if not checkout.git_dir and folder and Path(parent).is_relative_to(top):
        checkout = Checkout(top, top)
    for above in Path(parent, name).parents:
        # Agents make worktrees in such a folder of the repository, and soon remove them.
        is_inside = checkout.worktree in above.parents
        if is_inside and above.parent.name.endswith("worktrees") and not os.path.exists(above):
            checkout = checkout._replace(worktree=above)
    return checkout, relative(os.path.join(parent, name), checkout.worktree)


def relative(path: str | Path, start: str | Path) -> str:
    """Return a path from a folder, with forward slashes. On another drive, it stays whole."""
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:
        return paths.slashed(os.fspath(path))


def is_same_folder(one: str | Path, other: str | Path) -> bool:
    """Return whether two paths lead to one folder, as on a disk that ignores case."""
    try:
        return os.path.samefile(one, other)
    except (OSError, ValueError):
        return False


def is_bare_remote(folder: Path) -> bool:
    """Return whether a folder is a bare repository with no worktrees, or a missing `*.git`."""
    if not os.path.exists(folder):
        return folder.suffix == ".git"
    is_bare = os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects")
    return is_bare and not os.path.isdir(folder / "worktrees")


def normalise_remote(url: str, base: Path) -> str:
    """Return `host/path` without scheme, port or credentials, or a local remote's real path."""
    if (parts := re.fullmatch(_URL, url)) and parts[1].lower() != "file":
        host, path = re.sub(r":\d*$", "", parts[2]), re.split("[?#]", parts[3])[0]
    elif not (parts or os.path.isabs(url)) and (scp := re.fullmatch(_SCP_STYLE, url)):
        host, path = scp[1], scp[2]
    else:
        if not paths.server_of(local := paths.of_file_url(url) if parts else url):
            local = os.path.realpath(base / local)
        return os.path.normpath(local).removesuffix(f"{os.sep}.git")
    return f"{host}/{path.strip('/').removesuffix('.git').rstrip('/')}".lower()


def _git_dir(top: Path) -> Path | None:
    git_dir = top / ".git"
    if not os.path.lexists(git_dir):
        git_dir = top / ".bare"  # a bare clone, with its worktrees beside it
    elif os.path.isfile(git_dir):
        git_dir = top / _read(git_dir).removeprefix("gitdir:").strip()
    return Path(os.path.realpath(git_dir)) if os.path.isfile(git_dir / "HEAD") else None


def _remotes(config: str) -> dict[str, str]:
    remotes: dict[str, str] = {}
    name = None
    for line in config.splitlines():
        if line.lstrip().startswith("["):
            section = re.match(_REMOTE_SECTION, line)
            name = section[1] if section else None
        elif name is not None and (url := re.match(_URL_SETTING, line)):
            remotes.setdefault(name, (url[1] or url[2] or "").replace("\\\\", "\\"))
    return remotes


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
