"""Reading a config file, and editing its text with a log of splices to restore its bytes."""

import bisect
import codecs
import functools
from pathlib import Path
from typing import Any

from fleet_memory.configedit import json_text, jsonc_text, toml_text
from fleet_memory.configedit.marks import without_block
from fleet_memory.configedit.values import ABSENT, Steps, dotted, lookup, same, without
from fleet_memory.core.errors import ConfigUnusable, FleetMemoryError
from fleet_memory.core.secrets import find_secret
from fleet_memory.platform import files

Splice = tuple[int, int, str]
"""A text replacement: its offset, the length of the new text, and the old text."""
_LARGEST_CONFIG = 256 * 1024 * 1024


class ConfigDraft:
    def __init__(self, data: bytes | None, suffix: str) -> None:
        data = data or b""
        if b"\0" in data:
            raise ConfigUnusable("line 1 is not UTF-8 text (UTF-16, perhaps)")
        self._bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        self.text = data.removeprefix(self._bom).decode("utf-8", "surrogateescape")
        self.splices: list[Splice] = []
        self.changes: list[str] = []
        """One line per change, for the preview. Never a line of the file: it may hold a secret."""
        self._syntax = {".toml": toml_text, ".jsonc": jsonc_text}.get(suffix, json_text)
        self._parse = functools.lru_cache(2)(self._syntax.parse)

    @property
    def data(self) -> bytes:
        return self._bom + self.text.encode("utf-8", "surrogateescape")

    def parsed(self) -> Any:
        """Return the text's value, which must not be changed: it is kept for the next call."""
        try:
            self.text.encode()
        except UnicodeEncodeError as error:
            line = self.text.count("\n", 0, error.start) + 1
            raise ConfigUnusable(f"line {line} is not UTF-8") from None
        return self._parse(self.text)

    def get(self, path: Steps) -> Any:
        return lookup(self.parsed(), path)

    def require_tables(self, path: Steps) -> None:
        """Refuse a file in which something other than a table stands on the way to `path`."""
        for depth in range(len(path)):
            found = self.get(path[:depth])
            if found is not ABSENT and not isinstance(found, dict):
                where = f"`{dotted(path[:depth])}`" if depth else "the top level"
                raise ConfigUnusable(f"{where} should be a table of keys, but is not")

    def set(self, path: Steps, value: Any) -> None:
        text = self._syntax.set_value(self.text, path, value)
        self.replace(self._require_only_change(text, path))
        if not same(self.get(path), value):
            raise ConfigUnusable("our edit did not take effect")

    def delete(self, path: Steps) -> None:
        self.text = self._require_only_change(self._syntax.delete(self.text, path), path)

    def replace(self, text: str) -> None:
        start = _shared_start(self.text, text)
        tail = _shared_start(self.text[start:][::-1], text[start:][::-1])
        replaced = self.text[start : len(self.text) - tail]
        if text != self.text:
            self.splices.append((start, len(text) - tail - start, replaced))
        self.text = text

    def rewind(self, splices: list[Splice]) -> None:
        for start, length, replaced in reversed(splices):
            self.text = self.text[:start] + replaced + self.text[start + length :]

    def _require_only_change(self, text: str, path: Steps) -> str:
        keys = path[: next((at for at, step in enumerate(path) if isinstance(step, int)), None)]
        if not same(without(self.parsed(), [keys]), without(self._parse(text), [keys])):
            raise ConfigUnusable("our edit would have changed another key")
        return text


def refuse_secret_in_undo(text: str, key: str) -> None:
    if find_secret(text):
        raise ConfigUnusable(f"`{key}` holds a credential, which the undo record must not keep")


def _shared_start(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect.bisect(lengths, False, key=lambda length: one[:length] != other[:length])


def read_config(path: Path, *keys: str, has_comments: bool = False) -> Any:
    """The value at these keys of a JSON or TOML file; None if it is absent or unreadable."""
    syntax = ".jsonc" if has_comments else path.suffix
    try:
        value = ConfigDraft(files.read_limited(path, _LARGEST_CONFIG), syntax).get(keys)
    except (OSError, FleetMemoryError):
        return None
    return None if value is ABSENT else value


def has_users_text(path: Path) -> bool:
    """Whether an instruction file says anything beside our note."""
    try:
        text = files.read_limited(path, _LARGEST_CONFIG).decode("latin-1")
        return bool(without_block(text).strip())
    except (OSError, FleetMemoryError):
        return False
