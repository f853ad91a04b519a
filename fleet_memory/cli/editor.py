"""Editing a memory in the user's editor."""

import os
import sys
import tempfile
from pathlib import Path

from fleet_memory.app.memories import Memories, as_file, content_of_file
from fleet_memory.app.saving import Saved
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.memory import Memory
from fleet_memory.core.names import slug
from fleet_memory.platform import files
from fleet_memory.platform.files import remove_tree
from fleet_memory.platform.terminal import USUAL_EDITOR, is_a_terminal, run_in_shell


def edit_in_editor(memories: Memories, memory: Memory) -> Saved:
    """Let the user edit a copy of the memory, then save it. The copy is kept if it is refused."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    editor = editor or USUAL_EDITOR * is_a_terminal(sys.__stdin__)
    if not editor:
        raise FleetMemoryError("There is no terminal for an editor. Set EDITOR, or use `save`.")
    folder = Path(tempfile.mkdtemp(prefix="fleet-memory-"))
    draft = folder / f"{slug(memory.name)}.md"
    original = as_file(memory)
    files.write_atomically(draft, original)
    try:
        if status := run_in_shell(editor, draft):
            raise FleetMemoryError(f"The editor `{editor}` failed with status {status}.")
        content = content_of_file(draft, memory.name)
        saved = memories.replace(memory, content)
    except FleetMemoryError as error:
        if files.read_if_present(draft) in (original, None):
            remove_tree(folder)
        else:
            error.args = (f"{error}\nNothing was saved. Your text is kept in {draft}.",)
        raise
    remove_tree(folder)
    return saved
