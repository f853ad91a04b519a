"""Recognising text that the user marked `<private>` when it recurs, from short salted hashes."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator

from fleet_memory.core.words import STOP_WORDS, WORD

# Everyday words, which give nothing away alone. One that is missing is only masked too often.
_WORDS = """
    access account add address admin allow already always another answer anything api app
    application around ask available back backend backup base branch browser bug build cache call
    change check class client cloud cluster com command commit company config configuration connect
    connection container copy create credential current customer data database day default delete
    deploy deployment dev development different directory doc document documentation domain email
    endpoint environment error everything example feature field file find first fix folder
    following frontend function get give help host http important information install instance
    instead internal issue job keep know last let library like line link list local localhost log
    login look machine mail main make may message method mode model module month must name need net
    network never new next note now number off old one open org out over package page path
    personal plan please port private probably problem prod production project public put query
    question read real release remote repo report repository request response result review run
    script see send server service session set setting share sign site something source stage
    staging start state still support system table take task team tell test text thing time today
    together token tomorrow tool try two type update url use user username value version want way
    web website week without work write www year yesterday
"""
_ORDINARY = frozenset(_WORDS.split())


def is_ordinary(word: str) -> bool:
    folded = word.casefold()
    stems = (folded.removesuffix(ending) for ending in ("", "s", "es", "ed", "d", "ing"))
    return not _ORDINARY.isdisjoint((*stems, folded.removesuffix("ing") + "e"))


MASK = "[private]"
_PHRASE = 3
_SHORT_PART = 12
"""In a part of at most this many words, each word may be the secret."""
_ASIDE, _LONG_WORD = 60, 8
"""In one of a few sentences, each long word may be."""
_HUMP = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})"
_GROUPED_NUMBER = r"(?<!\d)\d{1,3}([,.'_ \u00a0\u202f])\d{3}(?:\1\d{3}){0,5}(?!\d)"
_INFIX_LENGTHS = (6, 7, 8)
_LABELS = {"password", "passphrase", "passwd", "pass", "pin", "key", "token", "secret", "code"}
_HIT = "\0"
_CHUNK = r"[\0!#-&(-_a-~]+"
"""A run of ASCII without spaces or quotes, such as a URL or a password with symbols."""


class PrivateWords:
    def __init__(self, salt: str, hashes: Iterable[int] = ()) -> None:
        self._salt = salt.encode()
        self.hashes = set(hashes)
        self._verdicts: dict[str, bool] = {}

    def add(self, part: str) -> None:
        """Learn the telling words and phrases of one private part."""
        self.hashes.update(map(self._hash, _telling(unicodedata.normalize("NFC", part))))
        self._verdicts.clear()

    def found_in(self, text: str) -> set[str]:
        return {hit[0] for hit in self._hits(unicodedata.normalize("NFC", text))}

    def masked(self, text: str) -> str:
        plain = unicodedata.normalize("NFC", text).replace(_HIT, "") if self.hashes else ""
        if not (starts := {hit.start() for hit in self._hits(plain)}):
            return text
        marked = re.sub(WORD, lambda word: _HIT if word.start() in starts else word[0], plain)
        return re.sub(f"{_HIT}(?: ?{_HIT})*", MASK, re.sub(_CHUNK, _without_chunk, marked))

    def _hits(self, text: str) -> Iterator[re.Match[str]]:
        if not self.hashes:
            return
        for number in re.finditer(_GROUPED_NUMBER, text):
            if self._has(number[0].replace(number[1], "")):
                yield from re.compile(WORD).finditer(text, *number.span())
        run: list[re.Match[str]] = []
        for word in re.finditer(WORD, text):
            is_after_a_flag = text[word.start() - 1 : word.start()] == "-"  # as in `-pVALUE`
            if self._is_private(word[0]) or (is_after_a_flag and self._is_private(word[0][1:])):
                yield word
            if word[0].casefold() not in STOP_WORDS:
                run = [*run[1 - _PHRASE :], word]
                for phrase in (run[start:] for start in range(len(run) - 1)):
                    if self._has(" ".join(each[0].casefold() for each in phrase)):
                        yield from phrase

    def _is_private(self, word: str) -> bool:
        if word not in self._verdicts:
            folded = word.casefold()
            infixes = (
                f"*{folded[at : at + length]}"
                for length in _INFIX_LENGTHS
                for at in range(len(folded) - length + 1)
            )
            # As in `QuokkaClient` or `QUOKKA_URL`, where the case is the code's own.
            pieces = () if word.islower() else re.split(_HUMP, word)
            forms = (form for each in pieces for form in (each.casefold(), each.capitalize()))
            self._verdicts[word] = any(map(self._has, (word, folded, *forms, *infixes)))
        return self._verdicts[word]

    def _has(self, key: str) -> bool:
        return self._hash(key) in self.hashes

    def _hash(self, key: str) -> int:
        return int.from_bytes(hashlib.blake2s(self._salt + key.encode(), digest_size=5).digest())


def _telling(part: str) -> Iterator[str]:
    """Yield the keys by which a part is known: words, starts of values after `*`, and phrases."""
    lines = [_labelled_value(line) for line in part.split("\n")]
    words = [word for _, line in lines for word in _significant(line)]
    secrets = {word for is_labelled, line in lines for word in _significant(line)[:is_labelled]}
    telling = {word for word in words if len(word) > 2 and not _is_plain(word)}
    secrets.update(each[0].replace(each[1], "") for each in re.finditer(_GROUPED_NUMBER, part))
    for word in re.findall(WORD, part):
        if len(word) > 3 and re.search(r"\d|[a-z][A-Z]", word):
            secrets.add(word.casefold())
        elif word[0].isupper() and word.casefold() in telling:
            yield word  # a name, which in lower case may be an ordinary word
    if len(words) <= _SHORT_PART:
        yield from (each for each in _names_inside(part) if not _is_plain(each.casefold()))
        secrets |= telling
    elif len(words) <= _ASIDE:
        secrets.update(word for word in telling if len(word) >= _LONG_WORD)
    for word in secrets:
        yield word
        if len(word) >= _INFIX_LENGTHS[0] and (len(words) == 1 or not word.isalpha()):
            yield f"*{word[: _INFIX_LENGTHS[-1]]}"
    starts = range(max(len(words) - _PHRASE, 0) + 1) if words else ()
    yield from (" ".join(words[at : at + _PHRASE]) for at in starts)


def _is_plain(word: str) -> bool:
    return word in _LABELS or word in STOP_WORDS or is_ordinary(word) or not word.strip("0")


def _names_inside(part: str) -> Iterator[str]:
    for word in re.findall(WORD, part):
        if (pieces := re.split(_HUMP, word))[1:]:
            yield from (each.capitalize() for each in pieces if len(each) > 3)


def _labelled_value(line: str) -> tuple[bool, str]:
    """Return whether a line starts like "the db password is", and the line without that."""
    label, *value = re.split(r"\bis\b|[:=]", line, maxsplit=1)
    if value and _significant(value[0]) and not _LABELS.isdisjoint(_significant(label)):
        return True, value[0]
    return False, line


def _significant(text: str) -> list[str]:
    return [word for word in re.findall(WORD, text.casefold()) if word not in STOP_WORDS]


def _without_chunk(chunk: re.Match[str]) -> str:
    return _HIT + chunk[0][len(chunk[0].rstrip(".,;:?)")) :] if _HIT in chunk[0] else chunk[0]
