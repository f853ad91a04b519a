"""Whether a word was generated at random or put together from words, as a name in code is.

Each explanation is a code for the word, and the one that needs fewer bits is the likelier.
"""

import itertools
import math
import re

PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+"
"""One word or number of a name such as `parseHTTP2_reply`."""

_LETTERS = " abcdefghijklmnopqrstuvwxyz"
# The bits, in hexadecimal, that a column's letter costs after a row's. The space is a word's edge.
# `benchmarks/letter_pairs.py` prints it.
_PAIRS = """
e45444555477545547434565788 5944587595b634395b343667769 43656378846836746a446498958
4395738835b4478289463588a6a 24775277938968758a55658997a 2574366687b955376733486757a
34866438829a4883794554a896c 1587828644aa56558c457598c88 3388728a83b866738b574598b79
65645555b9b845245a544a5d7b5 338572688485888368557388878 247662665397585678636775b79
3387527893a849737d855689b4a 4358628993c765843c9565aaa8a 348444538496686579843668a7b
5665486696a644254b3554557a9 3387736864c738844a354587a5c 366967797999696679659197999
33855276a3b765647d544678b6d 2595837854a7677558843488a6b 3486727943b967746a445587959
65456456a5c844364c3438aa9aa 4286817983bb87757b6798b789b 3377637843a959447a4469877aa
3564535764a9557639763787567 1675757795bb65464b745887b77 339661696499878489766898966
""".split()  # noqa: SIM905
_ALPHABETS = (("[a-z]", 26), ("[A-Z]", 26), ("[0-9]", 10), ("[-_./+=]", 3), (r"[^\w./+=-]", 12))
# Capitals with no word, a small letter after a digit, and a symbol inside.
_RARE_IN_NAMES = r"[A-Z]+(?![a-z]{2})|\d(?=[a-z])|(?<=.)[!@#$%^&*](?=.)"


def randomness(value: str) -> float:
    """Return the log odds, in bits, that a value is random text and not a name.

    `JwtAuthGuard` has about -10, `secp256k1` about 5, and twelve random characters about 30.
    """
    alphabet = sum(size for kind, size in _ALPHABETS if re.search(kind, value))
    as_random = len(value) * math.log2(max(alphabet, 2))
    oddities = len(re.findall(_RARE_IN_NAMES, value)) if re.search("[a-z]", value) else 0
    return sum(map(_bits, re.findall(f"{PIECE}|.", value))) + 3 * oddities - as_random


def _bits(piece: str) -> float:
    if not (piece.isascii() and piece.isalnum()):
        return -1 if piece in "-_./" else 7
    if piece.isdigit():
        return 4 + 3.5 * len(piece)
    letters = map(_LETTERS.index, f" {piece.lower()} ")
    spelled = sum(int(_PAIRS[one][other], 16) for one, other in itertools.pairwise(letters))
    if len(piece) > 2 and piece.istitle():  # a capital marks a word, or one such as "Jwt"
        return min(spelled, 6 * len(piece)) - 1
    return spelled + 2
