"""What tells this machine from others."""

import os
import sys
from pathlib import Path

from fleet_memory.platform import files

_FILES = ("/etc/machine-id", "/var/lib/dbus/machine-id")
_REGISTRY_KEY = r"SOFTWARE\Microsoft\Cryptography"


def machine_id() -> bytes:
    """The host name comes last, since a laptop's changes with its network."""
    if sys.platform == "win32":
        import winreg

        access = winreg.KEY_READ | winreg.KEY_WOW64_64KEY
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _REGISTRY_KEY, 0, access) as key:
            return str(winreg.QueryValueEx(key, "MachineGuid")[0]).encode()
    if sys.platform == "darwin" and (found := _hardware_uuid()):
        return found
    written = (files.read_if_present(Path(each)) for each in _FILES)
    return next(filter(None, written), None) or os.uname().nodename.encode()


def _hardware_uuid() -> bytes:
    """Return what gethostuuid(2) gives, or nothing where a sandbox denies it."""
    import ctypes

    uuid, one_second = ctypes.create_string_buffer(16), (ctypes.c_long * 2)(1, 0)
    return b"" if ctypes.CDLL(None).gethostuuid(uuid, one_second) else uuid.raw
