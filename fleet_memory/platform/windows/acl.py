"""Access control lists that admit only the user and the system."""

import sys

assert sys.platform == "win32"

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pywintypes
import win32api
import win32security as security

_DACL = security.DACL_SECURITY_INFORMATION
_SYSTEM = "S-1-5-18"
_HAS_NO_LISTS = (1, 50)
"""The errors of a file system such as exFAT."""


@functools.cache
def _user() -> str:
    token = security.OpenProcessToken(win32api.GetCurrentProcess(), security.TOKEN_QUERY)
    user, _ = security.GetTokenInformation(token, security.TokenUser)
    return str(security.ConvertSidToStringSid(user))


def private_descriptor() -> Any:
    """Return a security descriptor that inherits nothing, and that a folder hands down."""
    text = f"D:P(A;OICI;FA;;;{_user()})(A;OICI;FA;;;{_SYSTEM})"
    return security.ConvertStringSecurityDescriptorToSecurityDescriptor(text, 1)


def is_private(descriptor: Any) -> bool:
    if (entries := descriptor.GetSecurityDescriptorDacl()) is None:  # which admits everyone
        return False
    named = (entries.GetAce(at)[-1] for at in range(entries.GetAceCount()))
    return set(map(security.ConvertSidToStringSid, named)) <= {_user(), _SYSTEM}


def descriptor_of(path: Path) -> Any:
    return security.GetFileSecurity(str(path), _DACL)


def make_private(folder: Path) -> None:
    with as_os_errors(folder):
        if not is_private(descriptor_of(folder)):
            entries = private_descriptor().GetSecurityDescriptorDacl()
            what = _DACL | security.PROTECTED_DACL_SECURITY_INFORMATION
            kind = security.SE_FILE_OBJECT
            security.SetNamedSecurityInfo(str(folder), kind, what, None, None, entries, None)
            # That reaches what is inside, but under Wine it keeps the parent's entries.
            security.SetFileSecurity(str(folder), _DACL, private_descriptor())


def copy(source: Path, target: Path) -> None:
    with as_os_errors(source):
        security.SetFileSecurity(str(target), _DACL, descriptor_of(source))


@contextlib.contextmanager
def as_os_errors(path: object) -> Iterator[None]:
    try:
        yield
    except pywintypes.error as error:
        if error.winerror not in _HAS_NO_LISTS:
            raise OSError(0, error.strerror, str(path), error.winerror) from None
