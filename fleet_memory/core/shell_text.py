"""Writing shell text that no agent changes before a shell reads it.

Some agents replace `$NAME` and `${NAME}` anywhere in their configs, inside quotes too.
"""

import re
import shlex
from collections.abc import Iterable, Mapping

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")


def quote(word: str) -> str:
    """Return a word as shell text in which no `$` is followed by a name or a brace."""
    return re.sub(r"\$(?=[\w{])", "$''", shlex.quote(word))


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def expand_variables(text: str, env: Mapping[str, str]) -> str:
    """Return a config's text as such an agent passes it on."""
    return _VARIABLE.sub(lambda found: env.get(found[1] or found[2], found[0]), text)


def quote_for_powershell(word: str) -> str:
    """Return a word as a literal string, in which curly quotes count as straight ones."""
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"


def join_for_powershell(words: Iterable[str]) -> str:
    is_plain = re.compile(r"(?:--)?\w[\w/-]*").fullmatch
    return " ".join(each if is_plain(each) else quote_for_powershell(each) for each in words)


def escape_for_cmd(word: str) -> str:
    return re.sub(r"[&|<>^()%]", r"^\g<0>", word)
