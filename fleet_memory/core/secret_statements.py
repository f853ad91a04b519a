"""Credentials that only the sentence gives away: "the password is sunshine", a PIN, a card number.

A word after "the password is" either gives the password or describes it. A value ends its clause,
and is no participle, adjective or little word of English.
"""

import re
from collections.abc import Iterator

from fleet_memory.core.secret_context import ContextMatch
from fleet_memory.core.secret_values import is_chosen_word, word_set

# The words that join a sentence, and so are in no value.
_JOINING = word_set(
    "a about above after again all already also always an and any anything anywhere are as at be "
    "because been before behind being below between both but by can do does down each either else "
    "elsewhere ever everything everywhere few first for from had has have he her here hers him his "
    "how i if in inside instead into is it its just last later may me might mine more most must "
    "neither never next no nor not nothing now nowhere of off ok okay on once one only or other "
    "our ours out outside over per please rather she should since so something somewhere soon "
    "still than thanks that the their theirs them then there these they this those though through "
    "to today too twice under unless until up upstream us very via was we were what whatever when "
    "where whether which while who why will with within without would yes yesterday yet you your "
    "yours my ask see"
)
# What is said of a password, where the word's ending does not tell, and what is named after one.
_DESCRIBING = word_set(
    "absent alphanumeric ascii automatic binary bogus broken built chosen clear cleartext common "
    "complex compulsory confidential constant corrupt critical custom different due dynamic easy "
    "enough ephemeral equal essential external fine forbidden forgotten found fresh given global "
    "gone good great hard identical important incomplete insufficient internal irrelevant kept "
    "known legacy lost lowercase manual necessary nonempty numeric obsolete permanent personal "
    "overkill poor present private public ready redundant reset right safe same sent separate "
    "short shown similar simple single specific stale standard static stolen sufficient taken "
    "temporary transient trivial unicode unique unnecessary unsafe uppercase weak withheld written "
    "argument attempt attribute box check column dialog entry expiry file flag flow form grant "
    "header history length link manager method number page parameter policy property recovery "
    "rule screen step store strength support type variable differ exist expire fail match work "
    "character digit letter word"
)
_PARTICIPLE_OR_THE_LIKE = (
    r"[^\Waeiouy]*+[aeiouy]\w*(?:(?<!e)ed|ing|[ai]ble|less|[st]ive|[st]ion|istic|[tr]ical"
    r"|(?:al|[ae]nt|ed|ari?|ct|te|th|ive|ous|ing|ful|ess|ure|[ai]b)ly)"
)

_PASSWORD = (
    r"pass(?:word|phrase|code|wd)|pass phrase|(?<![a-z])pw"
    r"|passwort|kennwort|wachtwoord|mot de passe|contraseña|senha|пароль"
    r"|密码|密碼|口令|パスワード|비밀번호"
)
_PIN = (
    r"(?<![a-z])(?:pin(?:[ -]?(?:code|number))?|cv[vc]2?|(?:door|gate|alarm|unlock|security) code)"
    r"|geheimzahl|пин(?:-?код)?|暗証番号"
)
_LABEL = rf"(?:{_PASSWORD}|(?P<pin>{_PIN}))(?![a-z])"

_WHOSE = (
    r"(?:[\"'`*]{0,3}(?: \([^()\n]{1,40}\))?"
    r"(?: (?:for|of|to|on|at|in|(?:that )?(?:i|we|you)|für|de|del|du|от|для)"
    r"(?: (?!(?:is|was|and|but|if|when|that|which|so)\b)[\w@./'`-]{1,40}+){1,6}?)?)"
)
_IS = (
    r"(?:(?: is| was| has been| got)?(?: now)? (?:set|reset|changed|updated) to"
    r"|'s| is| was| remains| will be| should be| lautet)"
    r"(?: (?:now|still|just|simply|always|currently|actually|literally|the word))?:? "
)
_EQUALS = r"\*{0,2} ?(?:[:=：→—]|->(?= )|(?<= )->|(?<= )-(?= )|[是为為は]|[는은])\*{0,2} {0,3}"
# In "the problem with the password is ...", what follows is said of the problem.
_OF_ANOTHER_SUBJECT = (
    r"\b(?:the|an?|one|another|my|our) (?:\w+ ){1,2}(?:with|about|around|behind|besides) "
    r"(?:(?:the|an?|this|that|my|our|your) (?:\w+ )?)?$"
)
# Each is what stands before the label, and what stands between the label and its value.
_FORMS = (
    (rf"^(?!.*{_OF_ANOTHER_SUBJECT})", rf"{_WHOSE}{_IS}"),
    (r"(?<!wrong )(?<!with )(?<!without )(?<!no )(?<!valid )(?<!forgot )$", _WHOSE + _EQUALS),
    (r"\b(?:set|reset|changed?|updated?|rotated) (?:\S+ ){0,4}$", rf"{_WHOSE} to "),
    (r"(?:\b(?:with|using|use|enter|type|try) (?:the )?|--)$", " "),
    (r"\b(?:as|user(?:name)?|login|account):? [\w@.`-]+(?:,| and| /) $", " "),
    (r"\buser(?:name)?:? (?!and |or )[\w@.`-]+ $", " "),
    (r"\b(?:for|need|needs|want|wants) (?:an?|the) (?:\S+ )?$", r"[,.:] it(?:'s| is) "),
    (r"^\| ?(?:\S+ ){0,2}$", r" {1,40}\| (?=\S{1,64} {1,40}\|$(?!\n\| ?:?-))"),
    # A question and its answer, or a title and all that is under it.
    (r"\bwhat(?:'s| is| was) (?:\S+ ){1,4}$", rf"{_WHOSE}\?\s{{1,4}}(?:it(?:'s| is) )?"),
    ("", rf"{_WHOSE}(?: is)?: ?\n\s{{0,4}}(?=\S{{1,64}}$)"),
    (r"^(?:\S+ ){0,3}\S*$", rf"{_WHOSE}\n{{1,2}}(?=\S{{1,64}}\s?\Z)"),
)
_WORD = r"[0-9a-zà-ÿ](?:[0-9a-zà-ÿ!@#$%^&+_-]|\*(?!\*)){0,63}+"
_GOES_ON = (
    r"and|but|or|so|for|on|in|at|to|if|as|now|too|again|until|unless|since|because|when|which"
    r"|though|btw|please|from|last|next|this|these|here|there|everywhere|by the way"
    r"|with|followed|plus"
)
_WHEN = r"[a-z]{2,6}day|tomorrow|tonight|earlier|later|recently|just now|(?:\w{1,9} ){2,4}ago"
_CLAUSE_END = (
    r"(?= ?$| ?[,;)—–]| {1,40}\|$| [-#(]|[.?](?:\s|$)| ?(?:[。，]|です|입니다)"
    rf"| (?:{_GOES_ON}|{_WHEN})\b)"
)
_VALUE = (
    rf"(?P<quote>[\"'`“‘]|\*\*)?(?P<value>{_WORD}(?: {_WORD}){{0,11}}?)"
    rf"(?(quote)[\"'`”’*]|{_CLAUSE_END})"
)
_NUMBER = (
    r"[\"'`*]{0,2}(?P<value>\d{3,12}+(?:[ -]\d{3,4}+){0,2})"
    r"(?![\w%]|[.,:/-]\d| ?(?:bit|byte|char|times))"
)
_VALUE_FIRST = (
    r"(?:^|[.,:;] |\b(?:that|use|try|enter|type) )[\"'`]?(?P<value>[0-9a-zà-ÿ]{3,64})[\"'`]? "
    r"(?:is|as) (?:the|my|our|your) (?:[\w-]+ ){0,2}$"
)
_RECENT_DATE = r"20[1-3]\d-?(?:0[1-9]|1[0-2])-?[0-3]\d"

# A short flag means a password only to some programs. MySQL's touches its value.
_ARGUMENTS = r"(?: (?![|&;])[^\s`]{1,80}+(?<![.,;])){0,12}?"
_PASSWORD_FLAG = (
    rf"(?:(?:mysql|mariadb)[a-z-]{{0,8}}+(?=(?: \w{{1,64}}+)? -){_ARGUMENTS} -p"
    r"|sshpass(?: -[a-oq-z])? -p ?"
    rf"|redis-cli(?= -){_ARGUMENTS} -a "
    rf"|(?:mongo[a-z]{{0,7}}+(?! --name)| login)(?=(?: \S{{1,80}}+)? -){_ARGUMENTS}"
    rf" (?:-u|--username) \S{{1,64}}+{_ARGUMENTS} -p "
    rf"|sqlcmd(?= -){_ARGUMENTS} -P )"
    r"(?P<quote>[\"'])?(?P<value>[A-Za-z][\w!@#%^+-]{2,63}+|(?<= )\d{6,12}+)"
    r"(?(quote)(?P=quote)|(?=[\s`\"');,]|\.?$|\. ))"
)
_COMMAND_GOES_ON = r"`| [-|&<>\\]| (?:ssh|scp|sftp|rsync)\b"

_CARD = (
    r"(?<![0-9A-Za-z_.+/-])[2-6](?:\d{12,18}|\d{3}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))"
    r"(?![.-]?[0-9A-Za-z_])"
)
_ISSUER = r"(?:4|5[1-5]|2[2-7]|35|6[0245])\d{14,18}|3[0468]\d{12,13}|37\d{13}"
_CARD_WORD = (
    r"(?i)card|charge|\bpay\b|visa\b|amex|\bcv[vc]|\bcc\b|karte|carte|tarjeta|карт|卡|カード"
)
_REACH = 80


def stated_credentials(text: str, lowered: str) -> Iterator[ContextMatch]:
    """Yield the values that the text calls a password or a PIN. `lowered` has the same offsets."""
    for label in re.finditer(_LABEL, lowered):
        # In small letters, "pin" is mostly a version's or a chip's.
        takes_words = not label["pin"] or text.startswith("PIN", label.start())
        for start, end in _values(lowered, label, takes_words):
            if not takes_words and _is_a_version(lowered, label.start(), text[start:end]):
                continue
            if _is_a_value(text, start, end, label[0]):
                yield ContextMatch("pin" if label["pin"] else "password", start, end)
                break


def _is_a_version(lowered: str, label_start: int, number: str) -> bool:
    """Return whether a "pin" is a dependency's: it is called so, or is a date and nobody's own."""
    before = lowered[max(label_start - _REACH, 0) : label_start]
    if not re.match(r"pin(?![ -]?(?:code|number))", lowered[label_start : label_start + 10]):
        return False
    is_owned = re.search(r"\b(?:my|your|his|her) (?:\w+ )?$", before)
    is_dated = re.fullmatch(_RECENT_DATE, number) and not is_owned
    return bool(is_dated or re.search(r"version[ _-]$", before))


def passwords_in_commands(text: str) -> Iterator[ContextMatch]:
    """Yield the plain words that a command line gives as a password."""
    if not any(flag in text for flag in (" -p", " -P", " -a")):
        return
    for found in re.finditer(_PASSWORD_FLAG, text, re.MULTILINE):
        start, end = found.span("value")
        after = text[end : end + _REACH]
        if text[start - 1] != " " or re.match(_COMMAND_GOES_ON, after):
            is_one = is_chosen_word(found["value"]) and found["value"] not in _JOINING
        else:  # it may be a sentence about the flag, as in "-p leaks it"
            following = re.match(r" ([a-z]+)\b", after)
            is_prose = following and (following[1] in _JOINING or text[end - 1] == "s")
            is_one = not is_prose and _is_a_value(text, start, end, "password")
        if is_one:
            yield ContextMatch("password", start, end)


def _values(lowered: str, label: re.Match[str], takes_words: bool) -> Iterator[tuple[int, int]]:
    """Yield the span of whatever stands where a value would, in each form of sentence."""
    before = lowered[max(label.start() - _REACH, 0) : label.start()].rpartition("\n")[2]
    forms = [between for lead_in, between in _FORMS if re.search(lead_in, before)]
    patterns = [between + _NUMBER for between in forms]
    patterns.append(f" #?{_NUMBER}" if takes_words else f" (?!20[0-3]){_NUMBER}{_CLAUSE_END}")
    # A word right after "PIN" makes a compound with it, as in "using PIN entry".
    worded = [each for each in forms if takes_words and not (label["pin"] and each == " ")]
    for pattern in patterns + [between + _VALUE for between in worded]:
        if found := re.compile(pattern, re.MULTILINE).match(lowered, label.end()):
            yield found.span("value")
    found = re.search(_VALUE_FIRST, before)
    ends = found and re.compile(_CLAUSE_END, re.MULTILINE).match(lowered, label.end())
    if found and ends and (takes_words or found["value"].isdigit()):
        start = label.start() - len(before) + found.start("value")
        yield start, start + len(found["value"])


def _is_a_value(text: str, start: int, end: int, label: str) -> bool:
    value = text[start:end]
    if re.fullmatch(r"[\d -]+", value):
        return len(value) >= 4 or (label.startswith(("cv", "security")) and value != "123")
    words = re.findall(r"[^ -]+", value.rstrip("!"))
    lead_in = text[max(start - 5, 0) : start]
    if len(words) > 2 and re.search(r" is [\"'“‘]$", lead_in):
        return True
    if 0 < value.count(" ") < 3 and "phrase" not in label and not re.search(r"s \W?$", lead_in):
        return False  # a remark, as in "Password: company standard"
    if not words or _JOINING.intersection(map(str.lower, words)):
        return False
    if re.fullmatch(_PARTICIPLE_OR_THE_LIKE, words[0].lower()) or not is_chosen_word(value):
        return False
    # One word in four may happen to describe, as in "correct horse battery staple".
    return sum(map(_describes, words)) * 4 <= len(words)


def _describes(word: str) -> bool:
    forms = (word, word.removesuffix("s"))
    if any(form.lower() in _DESCRIBING or not is_chosen_word(form) for form in forms):
        return True
    return any(re.fullmatch(_PARTICIPLE_OR_THE_LIKE, form.lower()) for form in forms)


def card_numbers(text: str) -> Iterator[ContextMatch]:
    """Yield payment cards' numbers, and the dates and codes that follow them."""
    for number in re.finditer(_CARD, text):
        before = text[max(number.start() - _REACH, 0) : number.start()].rpartition("\n")[2]
        after = text[number.end() : number.end() + _REACH].partition("\n")[0]
        digits = re.sub(r"\D", "", number[0])
        is_for_tests = re.search(r"(?i)test|sandbox|stripe|dummy|fake|example", before + after)
        if is_for_tests and re.search(r"(\d\d)\1\1|0000|1111|5555", digits):
            continue  # as payment providers publish them
        # One id in ten has the right check digit, so that alone does not tell.
        is_valid = re.fullmatch(_ISSUER, digits) and _passes_luhn(digits)
        signs = (is_valid, number[1], re.search(_CARD_WORD, before + after))
        if sum(map(bool, signs)) >= 2:
            yield ContextMatch("card-number", *number.span())
            for code in re.finditer(r"\b(?:\d\d?/\d{2,4}|\d{3,4})\b", after[: _REACH // 2]):
                yield ContextMatch("card-number", *(number.end() + at for at in code.span()))


def _passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + at % 2) for at, digit in enumerate(reversed(digits)))
    return sum(each // 10 + each % 10 for each in doubled) % 10 == 0
