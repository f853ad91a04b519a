"""Decoding text files, measuring text, and printing it safely."""

import codecs
import json
import re
from collections.abc import Sequence
from typing import Any

from fleet_memory.core.errors import InvalidInput

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def decode(data: bytes) -> str:
    """Decode UTF-8, or UTF-16 or UTF-32 with a BOM, to text with `\\n` line endings.

    Raise InvalidInput for a legacy encoding rather than guess it.
    """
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


def json_or_none(text: Any, **options: Any) -> Any:
    """Return the value of a JSON text, or None if it is not one."""
    try:
        return json.loads(text, **options)
    except (ValueError, TypeError, RecursionError):
        return None


def with_plain_line_ends(text: str) -> str:
    """Convert CRLF to LF, including the CR CR LF of text that was converted twice."""
    return re.sub(r"(?<!\r)\r++\n", "\n", text) if "\r" in text else text


def lines_of(text: str) -> list[str]:
    """Split into lines, keeping their endings. Unlike `str.splitlines`, only `\\n` ends one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def printable(text: str) -> str:
    """Return the text with terminal control characters replaced by visible escapes."""
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], with_plain_line_ends(text))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def utf16_length(text: str) -> int:
    """Return the length in UTF-16 units, as JavaScript and so agents' size caps count it."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """Join the first names, and say how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def storable(path: object) -> str:
    """Return a path or text as valid Unicode, escaping any bytes that are not UTF-8."""
    return str(path).encode("utf-8", "backslashreplace").decode()


def tokens_in(text: str) -> int:
    """Estimate the token count: one per four ASCII characters, one per other character."""
    plain = len(text.encode("ascii", "ignore"))
    return -(-plain // 4) + len(text) - plain
