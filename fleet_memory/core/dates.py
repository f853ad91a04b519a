"""Finding the days that a question speaks of."""

import calendar
import re
import time
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

_MONTHS = "January February March April May June July August September October November December"
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split()) + "|Sept"
_CASELESS = re.IGNORECASE | re.ASCII
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?P<year>\d{4})\b)?"
_DATES = (
    r"\b(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d))?(?!\d)",
    r"\b(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})\b",
    r"(?:(?P<year>\d{4})年)?(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?",
    rf"\b{_DAY} (?:of )?(?!(?-i:may) [a-z])(?P<month>{_MONTH})\b{_YEAR}",
    rf"\b(?P<month>{_MONTH}) {_DAY}{_YEAR}",
    rf"\b(?P<month>{_MONTH}),? (?P<year>\d{{4}})\b",
    rf"\b(?:in|during|last|of) (?P<month>{_MONTH})\b",
)
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_COUNTS = {"this": 0, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_UNITS_AGO = r"(\d{1,3}|an?|two|three|four|five|six) (day|week|month)s? ago"
_AGO = rf"\b(?:{_UNITS_AGO}|(last|this) (week|month))\b"
_NAMED_DAYS = {
    2: r"\bday before yesterday\b|前天",
    0: r"\b(?:today|this morning|heute|hoy|aujourd'hui|dnes|dneska)\b|今天|今日",
    1: r"\b(?:yesterday|last night|gestern|ayer|ontem|v[čc]era|вчера)\b|昨天|昨日",
}


class Period(NamedTuple):
    """From one local midnight up to another, in seconds."""

    start: float
    end: float
    rest: str
    """The question without the words that name the period."""


def period_in(question: str, now: float) -> Period | None:
    """Return the period that a question names. A date without a year is its latest occurrence."""
    today = date.fromtimestamp(now)
    for found, first, days in _periods(question, today):
        start, end = (time.mktime((first + timedelta(n)).timetuple()) for n in (0, days))
        return Period(start, end, f"{question[: found.start()]} {question[found.end() :]}")
    return None


def _periods(text: str, today: date) -> Iterator[tuple[re.Match[str], date, int]]:
    """Yield each phrase that names a period, with its first day and its number of days."""
    for found in filter(None, (re.search(each, text, _CASELESS) for each in _DATES)):
        parts = found.groupdict()
        name, day = parts["month"][:3].title(), parts.get("day")
        month = int(name) if name.isdecimal() else [m[:3] for m in _MONTHS.split()].index(name) + 1
        is_to_come = (month, int(day or 1)) > (today.month, today.day)
        year = int(parts.get("year") or today.year - is_to_come)
        if not parts.get("year") and text[found.end() :].lower().startswith(" last year"):
            year = today.year - 1
        if 1 <= month <= 12 and 1970 < year < 3000:
            length = calendar.monthrange(year, month)[1]
            if 1 <= int(day or 1) <= length:
                yield found, date(year, month, int(day or 1)), 1 if day else length
    named_days = {back: re.search(each, text, re.IGNORECASE) for back, each in _NAMED_DAYS.items()}
    yield from ((named, today - timedelta(back), 1) for back, named in named_days.items() if named)
    if weekday := re.search(rf"\b(?:on|last) ({'|'.join(_WEEKDAYS)})\b", text, _CASELESS):
        back = (today.weekday() - _WEEKDAYS.index(weekday[1].casefold())) % 7 or 7
        yield weekday, today - timedelta(back), 1
    if ago := re.search(_AGO, text, _CASELESS):
        word, unit = (ago[1] or ago[3]).casefold(), (ago[2] or ago[4]).casefold()
        count = int(word) if word.isdecimal() else _COUNTS.get(word, 1)
        if unit == "month":
            year, month = divmod(today.year * 12 + today.month - 1 - count, 12)
            yield ago, date(year, month + 1, 1), calendar.monthrange(year, month + 1)[1]
        elif unit == "week":
            yield ago, today - timedelta(today.weekday() + 7 * count), 7
        else:
            yield ago, today - timedelta(count), 1
