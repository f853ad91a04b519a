"""Extracting text from document files. Each format's library is imported only when needed."""

import io
import logging
import re
import time
import warnings
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from fleet_memory.core import frontmatter
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.limits import DOCUMENT_BYTES
from fleet_memory.core.note_text import heading_of
from fleet_memory.core.text import decode, shorten

_LONGEST_TEXT = 5_000_000
_LARGEST_UNPACKED = 50_000_000
_MOST_PAGES, _MOST_PIECES = 5_000, 500_000
_MOST_HTML_TAGS, _MOST_DOCX_TAGS = 500_000, 1_000_000
_SECONDS = 60
_UNSEEN = ("script", "style", "noscript", "template", "svg", "nav", "footer", "head")
_STYLED_AWAY = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_BLOCKS = ("p", "div", "li", "tr", "br", "pre", "section", "article", "blockquote", "dt", "dd")
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_BREAKS = dict.fromkeys((f"{_W}p", f"{_W}br", f"{_W}cr"), "\n")
_WORD_SPACES = _WORD_BREAKS | {f"{_W}tab": "\t", f"{_W}noBreakHyphen": "-"}
_MEDIA_TYPES = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "application/pdf": ".pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
}


class NoText(InvalidInput):
    pass


class Extracted(NamedTuple):
    title: str
    text: str


def is_a_document(name: str) -> bool:
    return PurePath(name).suffix.lower() in _READERS


def extract(data: bytes, name: str, media_type: str = "", charset: str | None = None) -> Extracted:
    """Extract a title and text. The format comes from `media_type`, else the suffix of `name`."""
    suffix = _MEDIA_TYPES.get(media_type) or PurePath(name).suffix.lower()
    reader = _READERS.get(suffix) or (_plain if media_type[:5] in ("", "text/") else None)
    if reader is None:
        kind = shorten(media_type, 60)
        raise InvalidInput(f"It is {kind}, not Markdown, text, HTML, PDF or docx.")
    try:
        title, text = reader(data, charset)
    except InvalidInput:
        raise
    except Exception as error:  # parsers of damaged files fail in every way
        cause = type(error).__name__
        raise InvalidInput(f"It is damaged, or no {suffix} file ({cause}).") from None
    if not text.strip():
        raise NoText("It has no text." + " A scan needs OCR first." * (suffix == ".pdf"))
    _check_limit(len(text), _LONGEST_TEXT, "characters of text")
    return Extracted(shorten(" ".join(title.split()), 200), text.strip())


def _check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InvalidInput(f"It is over the limit of {limit:,} {unit}.")


def _check_markup(markup: bytes, most_tags: int) -> None:
    """Reject markup with too many tags or too much text, by counting instead of slow parsing."""
    _check_limit(markup.count(b"<"), most_tags, "tags")
    if len(markup) > _LONGEST_TEXT:
        text = re.sub(rb"(?is)<(script|style)\b.*?(?:</\1|\Z)|<[^<>]*>|\s\s+", b"", markup)
        _check_limit(len(text.decode(errors="ignore")), _LONGEST_TEXT, "characters of text")


def _plain(data: bytes, charset: str | None) -> Extracted:
    text = decode(data.decode(charset).encode() if charset else data)
    front, body = frontmatter.split(text)
    return Extracted(front.text("title") or heading_of(body.lstrip().partition("\n")[0]), text)


def _html(data: bytes, charset: str | None) -> Extracted:
    from bs4 import BeautifulSoup
    from bs4.element import NavigableString, PageElement, Tag

    _check_markup(data, _MOST_HTML_TAGS)
    with warnings.catch_warnings(action="ignore"):
        page = BeautifulSoup(data, "lxml", from_encoding=charset)
    pieces = []
    stack: list[tuple[PageElement | str, bool]] = [(page, False)]
    while stack:
        node, keeps_spaces = stack.pop()
        if type(node) is NavigableString:  # comments and declarations are subclasses
            pieces.append(node if keeps_spaces else re.sub(r"\s+", " ", node))
        elif type(node) is str:
            pieces.append(node)
        elif isinstance(node, Tag) and not _is_unseen(node.name, node.attrs):
            opening, closing = _markup(node.name)
            inner: list[PageElement | str] = [opening, *node.contents, closing]
            stack += ((each, keeps_spaces or node.name == "pre") for each in reversed(inner))
    lines = "\n".join(line.rstrip() for line in "".join(pieces).split("\n"))
    return Extracted(page.title.get_text() if page.title else "", re.sub(r"\n{3,}", "\n\n", lines))


def _is_unseen(tag: str, attributes: Mapping[str, object]) -> bool:
    is_hidden = "hidden" in attributes or attributes.get("aria-hidden") == "true"
    return tag in _UNSEEN or is_hidden or bool(_STYLED_AWAY.search(str(attributes.get("style"))))


def _markup(tag: str) -> tuple[str, str]:
    """Return the plain-text prefix and suffix that stand for an HTML tag."""
    if re.fullmatch("h[1-6]", tag):
        return f"\n\n{'#' * int(tag[1])} ", "\n\n"
    if tag in _BLOCKS:
        return "\n- " if tag == "li" else "\n", "\n" if tag in ("p", "pre") else ""
    return "", " | " if tag in ("td", "th") else ""


def _pdf(data: bytes, _: str | None) -> Extracted:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    reader, deadline = pypdf.PdfReader(io.BytesIO(data)), time.monotonic() + _SECONDS
    if reader.is_encrypted and not reader.decrypt(""):
        raise InvalidInput("It needs a password.")
    try:
        _check_pages(reader.pages)
    except pypdf.errors.LimitReachedError:
        _check_limit(_LARGEST_UNPACKED + 1, _LARGEST_UNPACKED, "bytes unpacked")
    pages = []
    for page in reader.pages:
        if time.monotonic() > deadline:
            raise InvalidInput(f"Reading it took over {_SECONDS} s.")
        pages.append(page.extract_text())
    return Extracted(str((reader.metadata and reader.metadata.title) or ""), "\n\n".join(pages))


def _check_pages(pages: Sequence[Any]) -> None:
    _check_limit(len(pages), _MOST_PAGES, "pages")
    size = pieces = 0
    for page in pages:
        objects = _inside(_inside(page, "/Resources"), "/XObject")
        drawn = (_inside(objects, name) for name in objects)
        forms = (each for each in drawn if each.get("/Subtype") == "/Form")
        for content in (s.get_data() for s in (page.get_contents(), *forms) if s is not None):
            _check_limit(size := size + len(content), _LARGEST_UNPACKED, "bytes unpacked")
            shown = sum(map(content.count, (b"Tj", b"TJ", b")'", b") '")))
            _check_limit(shown, _MOST_PIECES // 10, "pieces of text on a page")
            _check_limit(pieces := pieces + shown, _MOST_PIECES, "pieces of text")


def _inside(table: Any, key: str) -> Any:
    found = table[key] if key in table else None  # noqa: SIM401, as `get` follows no reference
    return found if isinstance(found, dict) else {}


def _docx(data: bytes, _: str | None) -> Extracted:
    import docx

    with zipfile.ZipFile(io.BytesIO(data)) as packed:
        if sum(part.file_size for part in packed.infolist()) > 10 * DOCUMENT_BYTES:
            raise InvalidInput("It unpacks to over 200 MB.")
        parts = [part for part in packed.infolist() if part.filename.endswith(".xml")]
        _check_limit(sum(part.file_size for part in parts), _LARGEST_UNPACKED, "bytes unpacked")
        _check_markup(b"".join(map(packed.read, parts)), _MOST_DOCX_TAGS)
    document, blocks = docx.Document(io.BytesIO(data)), []
    # Asking each paragraph for its style would search all styles each time.
    styles = {style.style_id: style.name or "" for style in document.styles}
    # The library's own objects are slow, and repeat a cell for every column it spans.
    for block in document.element.body.iterchildren(f"{_W}p", f"{_W}tbl", f"{_W}sdt"):
        if block.tag == f"{_W}tbl":
            rows = (row.iterchildren(f"{_W}tc") for row in block.iterchildren(f"{_W}tr"))
            blocks.append("\n".join(" | ".join(map(_word_text, cells)) for cells in rows))
        else:
            level = re.fullmatch(r"Heading ([1-6])", styles.get(getattr(block, "style", None), ""))
            blocks.append((f"{'#' * int(level[1])} " if level else "") + _word_text(block))
    return Extracted(document.core_properties.title or "", "\n\n".join(filter(None, blocks)))


def _word_text(element: Any) -> str:
    parts = element.iter(f"{_W}t", *_WORD_SPACES)
    return "".join(_WORD_SPACES.get(each.tag) or each.text or "" for each in parts).strip()


_READERS: dict[str, Callable[[bytes, str | None], Extracted]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx", ".txt", ".text", ".rst", ".adoc"), _plain),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    ".pdf": _pdf,
    ".docx": _docx,
}
