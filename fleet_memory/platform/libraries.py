"""On Windows, loading the installed packages' native libraries from copies.

A loaded library cannot be deleted. So an installer would fail for as long as a worker or a
session's server runs, which is most of the day.
"""

import contextlib
import os
import sys
import zlib
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from typing import Any

from fleet_memory.platform import files


def load_copies(kept_in: Path) -> None:
    """From now on, load each from a copy below this folder, or if that fails from where it is."""
    if sys.platform != "win32":
        return
    create_module, add_dll_directory = ExtensionFileLoader.create_module, os.add_dll_directory

    def copy_of(folder: Path) -> Path:
        if "site-packages" in folder.parts:
            with contextlib.suppress(OSError):
                return _copy_libraries(folder, kept_in)
        return folder

    def create_from_copy(loader: ExtensionFileLoader, spec: ModuleSpec) -> Any:
        file = Path(spec.origin or "")
        copy = ModuleSpec(spec.name, loader, origin=str(copy_of(file.parent) / file.name))
        return create_module(loader, copy)

    setattr(ExtensionFileLoader, "create_module", create_from_copy)  # noqa: B010
    os.add_dll_directory = lambda path: add_dll_directory(str(copy_of(Path(path))))


def _copy_libraries(folder: Path, kept_in: Path) -> Path:
    """Copy all of a folder's, as they load each other. Drop the copies of its earlier states."""
    found = [each for each in os.scandir(folder) if each.name.lower().endswith((".pyd", ".dll"))]
    state = sorted((each.name, files.signature(each.stat())) for each in found)
    versions = kept_in / f"{folder.name}-{zlib.crc32(os.fsencode(folder)):08x}"
    copy = versions / f"{zlib.crc32(ascii(state).encode()):08x}"
    for each in found:
        if not (copy / each.name).exists():
            files.write_atomically(copy / each.name, Path(each).read_bytes())
            for earlier in set(versions.iterdir()) - {copy}:
                with contextlib.suppress(OSError):  # an older process still uses it
                    files.remove_tree(earlier, seconds=0)
    return copy if found else folder
