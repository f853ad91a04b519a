"""Config files that cannot be written, as Nix links them, and what to put in them by hand."""

import errno
import os
from dataclasses import replace
from pathlib import Path

from fleet_memory.configedit import marks
from fleet_memory.configedit.apply import Applier
from fleet_memory.configedit.draft import ConfigDraft, read_config
from fleet_memory.configedit.edits import ConfigFile, FileEdit, NoteFile, OwnFile, SetKey
from fleet_memory.platform.files import is_never_writable

REFUSALS = (errno.EROFS, errno.EACCES, errno.EPERM, errno.EBUSY)
"""The errors of a write that no later try mends. EBUSY is for a file that is mounted by itself."""


def is_read_only(path: Path) -> bool:
    """Return whether the file that `path` leads to can be neither replaced nor made."""
    target = Path(os.path.realpath(path))
    folder = next(each for each in target.parents if os.path.isdir(each))
    if not os.access(folder, os.W_OK):
        return True
    return os.path.exists(target) and is_never_writable(target)


def text_to_add(edit: FileEdit) -> str:
    """Return our entries in the file's own syntax, with nothing of the user's."""
    if isinstance(edit, OwnFile):
        return marks.with_seal(edit).decode()
    if isinstance(edit, NoteFile):
        return marks.with_block("", edit.text)
    draft = ConfigDraft(None, edit.syntax)
    Applier(draft, _as_it_applies(edit), None).apply()
    return draft.text


def _as_it_applies(file: ConfigFile) -> ConfigFile:
    """Return the edits with each condition settled by the real file, for an empty one."""
    edits = [
        replace(each, only_if_present=False)
        if isinstance(each, SetKey)
        and read_config(file.path, *each.path, has_comments=file.has_comments) is not None
        else each
        for each in file.edits
    ]
    return replace(file, edits=edits)
