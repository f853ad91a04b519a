"""A remote whose files are encrypted with age, so that its host reads none of them."""

from collections.abc import Iterator, Mapping

import pyrage

from fleet_memory.adapters.remote import Changes, Pushed, Remote
from fleet_memory.sync.records import ENCRYPTED_MARK, FORMAT_PATH, HOW_TO_GET_THE_CODE, WrongCode


def new_code() -> str:
    return str(pyrage.x25519.Identity.generate())


class Encrypted(Remote):
    """Paths stay as they are, since they hold only random ids."""

    def __init__(self, inner: Remote, code: str) -> None:
        self._inner = inner
        try:
            self._identity = pyrage.x25519.Identity.from_str(code.strip().upper())
        except pyrage.IdentityError:
            raise WrongCode(f"That is no join code. {HOW_TO_GET_THE_CODE}") from None

    def changes(self, since: str) -> Changes:
        return self._inner.changes(since)

    def read(self, versions: Mapping[str, str]) -> Iterator[tuple[str, bytes | None]]:
        for path, data in self._inner.read(versions):
            if path == FORMAT_PATH:
                yield path, self._decrypt_format(data or b"")
            else:
                yield path, data and self._decrypt(data)

    def push(self, cursor: str, files: Mapping[str, bytes | None], erase: bool) -> Pushed:
        recipients, sealed = [self._identity.to_public()], dict(files)
        for path, data in files.items():
            if data is not None:
                mark = ENCRYPTED_MARK if path == FORMAT_PATH else b""
                sealed[path] = mark + pyrage.encrypt(data, recipients)
        return self._inner.push(cursor, sealed, erase)

    def close(self) -> None:
        self._inner.close()

    def _decrypt(self, data: bytes) -> bytes:
        """Return a file's plain bytes, or none, so that a device with a good copy resends it."""
        try:
            return bytes(pyrage.decrypt(data, [self._identity]))
        except (pyrage.DecryptError, OSError):
            return b""

    def _decrypt_format(self, data: bytes) -> bytes:
        if not data.startswith(ENCRYPTED_MARK):
            raise WrongCode(
                "The remote is not encrypted, though this device has a join code for it. "
                "Nothing was taken or sent. Join it with --encrypt to encrypt it."
            )
        if not (mark := self._decrypt(data.removeprefix(ENCRYPTED_MARK))):
            raise WrongCode(f"That is another remote's join code. {HOW_TO_GET_THE_CODE}")
        return mark
