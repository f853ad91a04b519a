"""One module for each part of the console."""

from fleet_memory.web.console.pages import (
    asking,
    browsing,
    changes,
    connections,
    conversations,
    documents,
    editing,
    exporting,
    importing,
    memory,
    projects,
    review,
    settings,
    snapshots,
    switching,
    work,
)

# A fixed path, such as /memories/new, must come before the pattern that would take it.
_MODULES = (
    asking,
    browsing,
    changes,
    connections,
    conversations,
    documents,
    editing,
    exporting,
    importing,
    memory,
    projects,
    review,
    settings,
    snapshots,
    switching,
    work,
)
PAGES = {path: page for module in _MODULES for path, page in module.routes.pages.items()}
ACTIONS = {path: action for module in _MODULES for path, action in module.routes.actions.items()}
