"""Listing the documents that each kind of source currently has."""

import calendar
import contextlib
import io
import itertools
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from fleet_memory.core.archive_records import LOCAL, PUBLIC, DocumentSource
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.ids import digest
from fleet_memory.core.limits import DOCUMENT_BYTES
from fleet_memory.documents import web
from fleet_memory.documents.extraction import Extracted, extract, is_a_document
from fleet_memory.platform import files
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.git import GitRepo, TreeEntry
from fleet_memory.platform.remote_git import RemoteFailed, run_remote_git

T = TypeVar("T")
_MOST_DOCUMENTS = 20_000
_FEED_ENTRIES = 100
_FEED_SECONDS = 300
_REFERENCE = re.compile(rb"&#(?:[xX]([0-9A-Fa-f]{1,20})|([0-9]{1,20}));")
_NEVER_DOCUMENTS = ("node_modules", "__pycache__", "venv", "site-packages")
LARGEST_CLONE = 500 * 1024 * 1024
# A redirect could lead anywhere, and git cannot be asked to check where.
_SETTINGS = ("-c", "http.followRedirects=false", "-c", "transfer.bundleURI=false")
_CLONE = (*_SETTINGS, "clone", "--quiet", "--bare", "--depth=1", "--template=")
_PROTOCOLS = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}


class Offered(NamedTuple):
    key: str
    stamp: str
    """A version marker. While it stays the same, `read` is not called."""
    read: Callable[[], Extracted]
    at: float = 0.0


def offered_by(source: DocumentSource, env: Mapping[str, str]) -> Iterator[Offered]:
    """List a source's documents. Raise if it is unavailable, so that none are taken as deleted."""
    path = Path(source.location)
    if source.kind in ("file", "folder") and not os.path.exists(path):
        raise InvalidInput(f"{path} is gone.")
    listers: dict[str, Callable[[], Iterator[Offered]]] = {
        "text": lambda: iter(()),
        "file": lambda: iter([_file(path.parent, path.resolve(), path.name)]),
        "folder": lambda: _folder(path.resolve()),
        "git": lambda: _repository(source, env),
        "web": lambda: _page(source),
        "feed": lambda: _feed(source),
    }
    return listers[source.kind]()


def _list_within_limit(found: Iterable[T]) -> list[T]:
    """Collect the items into a list, raising if there are too many before any is read."""
    listed = list(itertools.islice(found, _MOST_DOCUMENTS + 1))
    if len(listed) > _MOST_DOCUMENTS:
        raise InvalidInput(f"It has over {_MOST_DOCUMENTS:,} documents. Add a part of it.")
    return listed


def is_a_feed(fetched: web.Fetched) -> bool:
    start = fetched.data[:1_000].replace(b"\0", b"").lower()
    return b"<html" not in start and any(tag in start for tag in (b"<rss", b"<feed", b"<rdf:rdf"))


def _folder(root: Path) -> Iterator[Offered]:
    for path in _list_within_limit(_documents_in(root)):
        yield _file(root, path, path.relative_to(root).as_posix())


def _documents_in(root: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(root, onerror=fail):
        folders[:] = sorted(filter(_is_wanted, folders))
        yield from (Path(parent, n) for n in sorted(names) if _is_wanted(n) and is_a_document(n))


def _file(root: Path, path: Path, key: str) -> Offered:
    def read() -> Extracted:
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root):
            raise InvalidInput("It is a link that leads out of its folder.")
        return extract(files.read_limited(path, DOCUMENT_BYTES), key)

    modified = os.path.getmtime(path) if os.path.exists(path) else 0
    return Offered(key, files.signature_on_disk(path) or "", read, modified)


def _repository(source: DocumentSource, env: Mapping[str, str]) -> Iterator[Offered]:
    path = Path(source.location)
    is_bare = (path / "HEAD").exists()
    local = contextlib.nullcontext(path if is_bare else find_checkout(path).git_dir)
    with local if source.reach == LOCAL else _temporary_clone(source.location, env) as git_dir:
        if git_dir is None:
            raise InvalidInput(f"{path} is not a git repository.")
        repo = GitRepo(git_dir)
        files = (each for each in repo.entries("HEAD") if each.is_file and is_a_document(each.path))
        wanted = (each for each in files if all(map(_is_wanted, each.path.split("/"))))
        for entry in _list_within_limit(wanted):
            yield Offered(entry.path, entry.blob, partial(_read_blob, repo, entry))


def _read_blob(repo: GitRepo, entry: TreeEntry) -> Extracted:
    if entry.size > DOCUMENT_BYTES:
        raise InvalidInput(f"It has over {DOCUMENT_BYTES:,} bytes.")
    return extract(repo.contents([entry])[entry.path], entry.path)


def _page(source: DocumentSource) -> Iterator[Offered]:
    fetched = web.fetch(source.location, source.reach == PUBLIC)
    yield Offered(source.location, digest(fetched.data), partial(_text_of, fetched))


def _text_of(fetched: web.Fetched) -> Extracted:
    return extract(fetched.data, fetched.url.partition("?")[0], fetched.media_type, fetched.charset)


def _feed(source: DocumentSource) -> Iterator[Offered]:
    import feedparser

    fetched = web.fetch(source.location, source.reach == PUBLIC)
    deadline = time.monotonic() + _FEED_SECONDS
    # A stream, since text would be taken for a path or an address to open.
    stream = io.BytesIO(_REFERENCE.sub(_if_a_character, fetched.data))
    try:
        feed = feedparser.parse(stream, response_headers={"content-location": fetched.url})
    except Exception as error:  # its lenient parser fails in every way
        raise InvalidInput(f"The feed is damaged ({type(error).__name__}).") from None
    if not (feed.get("version") or feed.entries):
        raise InvalidInput("It is no RSS or Atom feed.")
    for entry in feed.entries[:_FEED_ENTRIES]:
        own = "\n".join(part.get("value", "") for part in entry.get("content", ()))
        about = f"{entry.get('title')} {entry.get('summary')} {entry.get('updated', '')}"
        stamp = digest(f"{about} {own}")
        key = entry.get("link") or entry.get("id") or entry.get("title") or stamp[:12]
        dated = entry.get("published_parsed") or entry.get("updated_parsed")
        read = partial(_entry, entry, own, fetched.is_public, deadline)
        yield Offered(key, stamp, read, calendar.timegm(dated) if dated else 0)


def _if_a_character(reference: re.Match[bytes]) -> bytes:
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    return reference[0] if code < 0xD800 or 0xDFFF < code <= 0x10FFFF else b"&#xFFFD;"


def _entry(entry: Mapping[str, Any], own: str, only_public: bool, deadline: float) -> Extracted:
    """Extract a feed entry's own content, else the page that it links to, else its summary."""
    title, summary = entry.get("title", ""), entry.get("summary", "")
    if not own and entry.get("link"):
        if time.monotonic() > deadline:
            raise InvalidInput("The feed took too long. The next sync goes on.")
        try:
            return Extracted(title, _text_of(web.fetch(entry["link"], only_public)).text)
        except InvalidInput:
            if not summary:
                raise
    html = (own or summary or title).encode(errors="replace")
    text = extract(html, "entry.html", charset="utf-8").text
    return Extracted(title, f"{title}\n\n{text}")


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name not in _NEVER_DOCUMENTS


@contextlib.contextmanager
def _temporary_clone(url: str, env: Mapping[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fleet-memory-") as folder:

        def check_size() -> None:
            with contextlib.suppress(FileNotFoundError):
                if sum(path.stat().st_size for path in Path(folder).rglob("*")) > LARGEST_CLONE:
                    raise InvalidInput(f"It has over {LARGEST_CLONE:,} bytes.")

        try:
            run_remote_git([*_CLONE, "--", url, folder], {**env, **_PROTOCOLS}, check=check_size)
        except RemoteFailed as error:
            raise InvalidInput(f"It cannot be cloned: {error}") from None
        yield Path(folder)
