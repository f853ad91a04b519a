"""Random ids and content hashes."""

import os


def new_id() -> str:
    return os.urandom(8).hex()


def is_id(text: str) -> bool:
    return len(text) == 16 and all(char in "0123456789abcdef" for char in text)


def digest(data: str | bytes) -> str:
    import hashlib  # hooks seldom hash, and loading OpenSSL is a tenth of their time

    raw = data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()


def plain_hash(text: str) -> str:
    """Return a hash of the text that ignores differences in whitespace and line endings."""
    return digest(" ".join(text.split()))
