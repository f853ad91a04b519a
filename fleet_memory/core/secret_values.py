"""Tell a real credential from a placeholder, a name or a reference to one.

Only the user can override a refusal, so each check lets through what an honest note would say.
"""

import binascii
import re
from typing import Literal

from fleet_memory.core.secret_randomness import PIECE, randomness

# Enough of a value to judge it; the cap keeps the cost of each candidate constant.
_SAMPLE_LENGTH = 256
# The `randomness` of a word that may be generated, and of one that is no name.
_DOUBTFUL, _CERTAIN = 3, 9


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Fragments of the keys that vendors and standards print in their documentation.
_DOCUMENTED_EXAMPLES = (
    "16C7e42F292c",  # GitHub
    "4eC39HqLyjWD",  # Stripe
    "BQokikJOvBiI",  # Stripe
    "AAHdqTcvCH1v",  # Telegram
    "ABC-DEF1234g",  # Telegram
    "Eby8vdM02xNO",  # Azure storage emulator
    "C2y6yDjf5/R+",  # Cosmos DB emulator
    "eyJzdWIiOiIxMjM0NTY3ODkw",  # jwt.io
    "eyJpc3MiOiJzdXBhYmFzZS1kZW1v",  # Supabase's local stack
    "QWxhZGRpbjpv",  # HTTP Basic
    "mF_9.B5f-4",  # OAuth 2 Bearer
    "2YotnFZFEjr1",  # OAuth 2
    "tGzv3JOkF0XG",  # OAuth 2
    "550e8400-e29b",  # the usual sample UUID
    "123e4567-e89b",  # the other one
)
_EXAMPLE_MARKS = ("example", "placeholder", "redacted", "changeme", "change_me", "change-me")

_CREDENTIAL_WORDS = word_set(
    "password passwords passwd passphrase pass pwd pw secret secrets token key apikey credential "
    "credentials creds"
)
# Stand-ins, stock defaults, and the words that describe a password without giving it away.
_STOCK_WORDS = _CREDENTIAL_WORDS | word_set(
    "a access admin administrator anonymous another any anything api app argon auth auto bad bar "
    "base basic baz bcrypt bearer bitwarden blank bool boolean bytes change changeit changed ci "
    "correct current data database db default demo dev development disabled docker dummy elastic "
    "email empty enabled encrypted env error expired fake false field filtered foo generated "
    "grafana guest hash hashed here hidden id incorrect input insecure insert invalid it keepass "
    "keychain keyring keystore lastpass local localhost login long mandatory mariadb masked md me "
    "minio missing mock mongo my mysql name neo new nil no none not null oauth old omitted "
    "optional pat pbkdf plain plaintext please postgres postgresql prompt rabbitmq random real "
    "redis removed replace required root sample scram scrypt secure set sha some something stdin "
    "str string strong super test testing text the this todo top true undefined unknown unset "
    "unused user username utf valid value varchar vault very whatever wrong x yes your "
    "aes always based cbc encoded gcm never only read rsa salted sops"
)
_STOCK_NUMBERS = word_set("0 1 2 3 5 8 12 64 123 128 256 512 1234 12345 123456")
_SENTENCE_WORDS = _CREDENTIAL_WORDS | word_set(
    "a an and are as ask at be by can do enter for from get has if in is it long must no not of on "
    "only or per same see set short should the this to too use via was when with you your"
)

# Patterns stay as text: `re` compiles and caches each on first use, which keeps the import cheap.
_NAME_PART = r"[0-9]{0,4}(?:[a-z]+|[A-Z]+|[A-Z][a-z]+)[0-9]{0,4}|[0-9]*|[a-z0-9]{1,5}"
_TEMPLATE = (
    r"\.\.\.|…|\*\*\*|••|[xX]{4}|\$[{(]|\{\{|[#%]\{|%\(|<%|YYYY|###|%Y\W?%m|%H\W?%M"
    r"|<[A-Za-z][A-Za-z _-]*>|\{[a-z_.]*\}|\$[A-Z][A-Z_]{3}"
    r"|^(?:<.*>|\{.*\}|\[.*\]|\(.*\)|%\w+%|__\w+__|@\w+@|(?:%[a-z]\W?)+)$"
)
_EXPRESSION = r"[&*!@$]{0,2}([A-Za-z_][\w.?:>-]*)[(\[<{]"
_VARIABLE = r"[&*!@:]?[A-Za-z_]\w*+(?:(?:[?!]?\.|->|::)\w++)*+[!?]?"
_PATH_OR_ADDRESS = (
    r"[@<]?(?:~|\.{1,2})?/|[A-Za-z]:\\|[a-z][a-z0-9+]*://|(?:arn|env|file|vault|ssm):"
    r"|\$[A-Za-z_]+[/:]|ENC[\[(]"
)
# A version, a ticket, a file or an e-mail address: where a password is, not what it is.
_POINTER = (
    r"[v^~]?\d+\.\d[\w.+-]*|[A-Z]{2,8}-\d{1,6}|[\w-]+\.[a-z]{1,4}(?::\d+)?"
    r"|[a-z][a-z0-9._+-]*@[a-z0-9-]+(?:\.[a-z]+)+"
)
# An error code, an encoding or an algorithm.
_TERM = (
    r"(?:HTTP|ERR|E|ORA|SQL|PG|TS|CS|RFC|ISO|CP|[A-Z]{2,8}_)-?\d{2,6}|\d\d[0-9A-Z]{3}|0x[0-9A-Fa-f]{2,8}"
    r"|(?i:(?:utf|ucs|sha|aes|rsa|ecdsa|ed|x|hs|rs|es|md|base|pbkdf|pkcs#?|argon|blake|chacha|scram"
    r"|hmac|wpa|tls|oauth|ntlm|latin|iso|windows|varchar|s|p)-?v?\d{1,5}[a-z]{0,3}|scram|hmac)"
    r"(?:[-_/+](?:[A-Za-z]{1,10}\d{0,5}|\d{1,5}))*"
)
# A time, a standard's number, a name with a hash in it as pods and caches have, a short hash,
# a handle, `user@host`, `repository#12`, a type, services' public ids, a colour and a git range.
_CODED_NAME = (
    r"\d{4}-\d\d-\d\d.*|(?=.{,15}$)[A-Z0-9]+(?:-[A-Z0-9]+)+|[a-z]{2,}(?:[-_][a-z0-9]+){2,}"
    r"|[0-9a-f]+(?:-[0-9a-f]+)?|@[A-Za-z-]+\d*|[a-z][a-z0-9._-]*@[a-z][a-z0-9.-]*|[a-z./-]+#[a-z/]*\d+"
    r"|\w+(?:Key|Token|Secret|Password|Error|Exception)"
    r"|(?:i|ami|vol|sg|vpc|subnet|snap)-[0-9a-f]{8,17}|(?:cus|price|prod|sub|acct|evt|ch|in)_\w{14,24}"
    r"|(?:toolu|msg|req|call|resp)_\w{20,50}|[A-Z]{1,5}_kw[\w-]{10,}"
    r"|(?i:argon2(?:id|i|d)v?\d*)|0x[0-9A-Fa-f]{,16}|#[0-9A-Fa-f]+|[\w~^]+\.\.[\w~^]+"
)
# A branch, a path or a range, whose parts are words and short hashes.
_HASHED_NAME = r"(?=.*[./&^])(?:(?:[A-Z]?[a-z]+|[A-Z]+|[0-9a-f]{1,16})?(?:[-_./?&=^]|$))++"
_PUBLIC_NAME = f"{_POINTER}|{_TERM}|{_CODED_NAME}|{_HASHED_NAME}"
_WORD_AND_NUMBER = r"[A-Za-z][A-Za-z@$0-9]{2,19}?[^\w~^*]?_?\d{1,6}[!@#$%^&*?~+=._-]{0,3}"
_DIGEST = r"[0-9A-Fa-f]{20,}|[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
_PASSWORD_HASH = r"\$(?:2[abxy]|[156y]|argon2\w*|apr1|scrypt|pbkdf2[\w-]*)\$|pbkdf2[_:]|sha\d+[:$]"
_PUBLISHABLE_PREFIXES = ("pk_live_", "pk_test_", "sb_publishable_", "phc_", "pk.eyJ", "age1")


def is_key_material(value: str) -> bool:
    """Return whether the part of a token after its public prefix looks like a real key."""
    sample = value[:_SAMPLE_LENGTH]
    if _is_example(sample) or _is_compound_name(sample):
        return False
    substance = _without_filler(sample)
    return len(substance) >= max(10, len(sample) // 3) and len(set(substance)) >= 6


def is_signed_jwt(value: str) -> bool:
    """Return whether a JWT's `payload.signature` looks real rather than an example."""
    return not _is_example(value) and is_key_material(value.rpartition(".")[2])


def is_opaque_token(value: str) -> bool:
    """Return whether a value of no known format, called a token, key or secret, looks real."""
    if len(value) < 10 or " " in value or value.startswith(_PUBLISHABLE_PREFIXES):
        return False
    if _is_stand_in(value) or _is_expression(value) or not is_key_material(value):
        return False
    if _looks_generated(value):
        return True
    if len(value) < 16 and (value.isupper() or re.fullmatch(_POINTER, value)):
        return False
    substance = _without_filler(value)
    is_name = _reads_as_words(substance) or randomness(value) < _DOUBTFUL
    return _mixes_letters_and_digits(substance) and not is_name


def is_flagged_key(value: str) -> bool:
    """Return whether the word after a flag such as `--api-key` is a key.

    A command line has no bare variables, so less doubt is left than in an assignment.
    """
    if is_opaque_token(value):
        return True
    if not re.fullmatch("[A-Za-z0-9]{12,}", value) or value.startswith(_PUBLISHABLE_PREFIXES):
        return False
    is_random = re.fullmatch("[0-9a-f]{16,}", value) or randomness(value) >= _DOUBTFUL
    return bool(is_random) and is_key_material(value) and not _is_stand_in(value)


def is_secret_value(value: str) -> bool:
    """Return whether a value called a secret looks like a real token or a chosen password."""
    if is_opaque_token(value):
        return True
    # Words joined by separators name an entry in a secret store; `Ed25519Key` names a type.
    is_name = _is_compound_name(value) or re.fullmatch(r"[A-Z]\w*(?:Key|Secret|Token)", value)
    return len(value) >= 10 and not is_name and is_bare_password(value)


def is_literal_password(value: str) -> bool:
    """Return whether a literal (quoted, or in an env line, flag or URL) is a real password."""
    if len(value) < 5 or not re.search("[A-Za-z0-9]", value) or _is_stand_in(value):
        return False
    if " " in value:
        return _is_passphrase(value.split())
    if "%20" in value:
        return is_literal_password(value.replace("%20", "-"))
    return not (_is_expression(value) and value.endswith((")", "]", ">", "(", "[")))


def is_bare_password(value: str) -> bool:
    """Return whether an unquoted word after "password" is one, not prose, a type or a variable."""
    if len(value) < 6 or not is_literal_password(value) or _is_expression(value):
        return False
    if _looks_generated(value) or value.isdigit():
        return True
    if re.fullmatch(_POINTER, value) or re.fullmatch(_TERM, value):
        return False
    if re.fullmatch(r"[A-Z][a-z]+[_.][0-9]{2,}!?", value):
        return True
    is_variable = re.fullmatch(_VARIABLE, value) and re.search(r"\w_\w|[.>]|::", value)
    is_quantity = re.fullmatch(r"[<>=~]*[0-9][0-9+.:/-]*+[a-z-]*|[a-z_]+[<>=]+[0-9]+", value)
    is_object_literal = re.search(r",[a-z]{2,}:", value)
    if is_quantity or is_object_literal or (is_variable and _reads_as_words(value)):
        return False
    if _mixes_letters_and_digits(value) or re.search(r"\w[!@#$%^&*]+\w", value):
        return True
    return value.count("-") >= 3 and _is_passphrase(value.split("-"))


def is_chosen_word(word: str) -> bool:
    """Return whether a word that a sentence calls a password is one, and not a stand-in or code."""
    if len(word) < 3 or _is_stand_in(word) or re.fullmatch(f"{_POINTER}|{_TERM}", word):
        return False
    is_a_variable = re.fullmatch(r"[a-z]+(?:[A-Z][a-z]+)+|(?:[A-Z][a-z]+){2,}|\w*_\D*", word)
    return not (is_a_variable or re.fullmatch(r"\d+[+-][a-z-]*", word))


def shape_of(value: str) -> Literal["password", "chosen", "random", "digest", ""]:
    """Return the kind of secret that a word could be, judged by its form alone, or "".

    `password` has symbols as only passwords do, `chosen` could as well be a name, `random` is
    generated text, and `digest` is hexadecimal or a UUID, as hashes and ids are too.
    """
    if re.fullmatch(_DIGEST, value):
        is_real = is_key_material(value.replace("-", "")) and not _is_example(value)
        return "digest" if is_real else ""
    if value.startswith(_PUBLISHABLE_PREFIXES) or re.fullmatch(_PUBLIC_NAME, value):
        return ""
    if not (shape := _apparent_shape(value)):  # most words end here, before the slower checks
        return ""
    is_a_name = _is_expression(value) or _is_compound_name(value)
    return shape if not is_a_name and is_literal_password(value) else ""


def _apparent_shape(value: str) -> Literal["password", "chosen", "random", ""]:
    if len(value) < 11 and not re.search(r"\d", value):
        return ""
    has_symbol = re.search(r"[!@#$%^&*]", re.sub("%[0-9][0-9A-F]", "", value))
    odds = randomness(value)
    if len(value) >= 11 and odds >= _CERTAIN and len(re.findall(f"{PIECE}|.", value)) > 3:
        return "password" if has_symbol else "random"
    if re.fullmatch(_WORD_AND_NUMBER, value) and re.search(r"[a-z]{3}|[a-z]\d[a-z]", value):
        is_made_up = value[0].isupper() or not value[-1].isalnum()
        is_numbered = re.fullmatch(r"[A-Za-z]+#\d{1,3}", value)  # as in "Issue#12"
        return "password" if has_symbol and not is_numbered else "chosen" if is_made_up else ""
    if has_symbol and re.fullmatch(r"(?=.*[a-z]\d[a-z])(?=.*[A-Z])[\w!@#$%^&*?~]+", value):
        return "password"  # as in "P@ssw0rd"
    return "chosen" if odds >= _DOUBTFUL and re.search(r"\d", value) else ""


def is_punctuated_password(value: str) -> bool:
    """Return whether a word with brackets or commas is a generated password rather than code."""
    if re.search(r"a-z|A-Z|0-9|\\|://|^arn:|\*\*\*|\.\.\.|\|\||&&|\$\{", value):
        return False
    in_words = sum(map(len, re.findall(r"[A-Z]?[a-z]{4,}|[A-Z]{5,}", value)))
    is_mixed = re.search("[a-z]", value) and re.search("[A-Z]", value) and value.isascii()
    if not is_mixed or re.match(_PASSWORD_HASH, value) or _is_example(value):
        return False
    return in_words * 3 < len(value) and randomness(value) >= _CERTAIN


def is_basic_credential(value: str) -> bool:
    """Return whether the Base64 `user:password` of HTTP Basic authentication looks real."""
    try:
        decoded = binascii.a2b_base64(value + "==").decode()
    except ValueError:
        return is_opaque_token(value)
    user, colon, password = decoded.partition(":")
    if not colon or _is_example(value):
        return False
    # Some services take their key as the user name.
    return is_literal_password(password) or is_opaque_token(user)


def _is_example(value: str) -> bool:
    lowered = value.lower()
    is_marked = any(mark in lowered for mark in _EXAMPLE_MARKS)
    return is_marked or any(fragment in value for fragment in _DOCUMENTED_EXAMPLES)


def _is_stand_in(value: str) -> bool:
    """Return whether the value is a placeholder for a credential, or a reference to one."""
    if re.search(_TEMPLATE, value) or re.match(_PASSWORD_HASH, value) or _is_example(value):
        return True
    if len(_without_filler(value)) < 3:
        return True
    if _looks_generated(value):
        return "://" in value
    if re.match(_PATH_OR_ADDRESS, value):
        return True
    if re.fullmatch(r"\\?\$(?:[A-Z_][A-Z0-9_]*|[A-Za-z_][A-Za-z_.>-]*[0-9]?)", value):
        return True
    return re.fullmatch(r"[\w./:@-]+", value) is not None and _is_descriptive_name(value)


def _is_descriptive_name(value: str) -> bool:
    """Whether the value is a label such as `your-password`, `DB_PASS` or `prod/db/login`."""
    pieces = [piece.lower() for piece in re.findall(PIECE, value)]
    if all(piece in _STOCK_NUMBERS or _is_stock_phrase(piece) for piece in pieces):
        return True
    if not _reads_as_words(value):
        return False
    if "/" in value or ("_" in value and value.isupper()) or pieces[0] == "your":
        return True
    numbers = {piece for piece in pieces if piece.isdigit()}
    has_own_number = re.search("[a-z][0-9][a-z]", value) or numbers - _STOCK_NUMBERS
    return not has_own_number and not _CREDENTIAL_WORDS.isdisjoint(pieces)


def _is_stock_phrase(letters: str) -> bool:
    """Return whether the letters are stock words run together, as in `mysecretpassword`."""
    if len(letters) > 32:
        return False
    word_ends = [0]
    for end in range(1, len(letters) + 1):
        if any(letters[start:end] in _STOCK_WORDS for start in word_ends):
            word_ends.append(end)
    return word_ends[-1] == len(letters)


def _is_passphrase(words: list[str]) -> bool:
    are_plain = all(word.isalnum() and word == word.lower() for word in words)
    return len(words) >= 4 and are_plain and _SENTENCE_WORDS.isdisjoint(words)


def _is_expression(value: str) -> bool:
    """Whether the value starts as a call, a subscript or a generic type does."""
    callee = re.match(_EXPRESSION, value)
    if callee is None:
        return value.startswith(("(", "[", "{", "<"))
    return _reads_as_words(callee[1]) or (len(callee[1]) < 8 and not _looks_generated(value))


def _is_compound_name(value: str) -> bool:
    parts = re.split(r"[-_./:]", value)
    are_names = (len(part) < 20 and re.fullmatch(_NAME_PART, part) for part in parts)
    return len(parts) > 1 and all(are_names) and _reads_as_words(value)


def _reads_as_words(value: str) -> bool:
    pieces = re.findall(PIECE, value)
    in_words = sum(len(piece) for piece in pieces if len(piece) >= 3 and piece.isalpha())
    letters = sum(len(piece) for piece in pieces if piece.isalpha())
    numbers = sum(piece.isdigit() for piece in pieces)
    return in_words * 2 > letters and numbers <= 1 + len(re.findall(r"[-_./:]", value))


def _looks_generated(value: str) -> bool:
    """Whether it is random text in both cases, which no hash, name or path is."""
    capitals, length = sum(map(str.isupper, value)), sum(map(str.isalnum, value))
    return length >= 12 and length / 5 < capitals < length * 0.8 and randomness(value) >= _CERTAIN


def _mixes_letters_and_digits(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _without_filler(value: str) -> str:
    """Drop the runs that people type to make up a length: `xxxx`, `0000`, `abcd`, `1234`."""
    kept: list[str] = []
    run_start = 0
    for index in range(1, len(value) + 1):
        if index == len(value) or ord(value[index]) - ord(value[index - 1]) not in (0, 1):
            if index - run_start < 4:
                kept.append(value[run_start:index])
            run_start = index
    return "".join(kept)
