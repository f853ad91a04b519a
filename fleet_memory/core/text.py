"""Reading text as people save it, and showing it safely."""

from __future__ import annotations

import codecs
import re

from fleet_memory.core.errors import InvalidInput

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(data: bytes) -> str:
    """Unicode text with `\\n` line ends. A legacy encoding is named, never guessed."""
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"Line {line} is not UTF-8. Save the file as UTF-8.") from None
    if "\0" in text:
        raise InvalidInput("It holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    text = with_plain_line_ends(text)
    return text if "\n" in text else text.replace("\r", "\n")


def with_plain_line_ends(text: str) -> str:
    """Text that was made CRLF twice has two CRs before each LF. Both go."""
    return re.sub(r"(?<!\r)\r++\n", "\n", text) if "\r" in text else text


def lines_of(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only `\\n` ends one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def printable(text: str) -> str:
    """Spell out the control characters that would steer a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], with_plain_line_ends(text))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def utf16_length(text: str) -> int:
    """The length as JavaScript counts it, which is how agents measure their caps."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def storable(path: object) -> str:
    """A path as valid Unicode, even if its bytes are not UTF-8."""
    return str(path).encode("utf-8", "backslashreplace").decode()


def tokens_in(text: str) -> int:
    """An estimate that suits most tokenizers: four ASCII characters, or one of another script."""
    plain = len(text.encode("ascii", "ignore"))
    return -(-plain // 4) + len(text) - plain
