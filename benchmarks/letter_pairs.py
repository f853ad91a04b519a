"""Print the table of `core/secret_randomness.py`, from the words of Python's standard library."""

import itertools
import math
import re
import string
import sysconfig
from collections import Counter
from pathlib import Path

LETTERS = " " + string.ascii_lowercase

root = Path(sysconfig.get_path("stdlib"))
files = (path for path in root.rglob("*.py") if not {"test", "site-packages"} & set(path.parts))
found = Counter(
    word.lower()
    for path in files
    for word in set(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path.read_text("latin-1")))
)
# Each word counts once, so that abbreviations weigh as much as "self". A rare one may be data.
words = (f" {word} " for word, count in found.items() if count > 1)
pairs = Counter(pair for word in words for pair in itertools.pairwise(word))
for first in LETTERS:
    total = sum(pairs[first, second] + 0.5 for second in LETTERS)
    bits = (-math.log2((pairs[first, second] + 0.5) / total) for second in LETTERS)
    print("".join(f"{min(round(each), 15):x}" for each in bits))
