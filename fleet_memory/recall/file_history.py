"""The requests behind the changes to a file."""

import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from fleet_memory.core.archive_records import Conversation, ConversationEntry
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.text import storable
from fleet_memory.platform.checkout import Checkout, find_checkout, place_of_file
from fleet_memory.platform.home import is_from_home
from fleet_memory.policy.survey import Survey
from fleet_memory.policy.view import View
from fleet_memory.store.conversations import ConversationQuery, Conversations, record_position
from fleet_memory.store.surveys import Edit

_Request = tuple[Conversation, ConversationEntry]
_Test = Callable[[str, ConversationEntry], bool]


def requests_behind(
    view: View, among: ConversationQuery, file: str, is_shown: _Test
) -> Iterator[_Request]:
    """Yield each prompt whose turn changed a file, the latest first."""
    store, survey = view.store, Survey(view.store)
    log, forgotten = store.archive().conversations, store.derivations.forgotten()
    wanted = store.archive().search(among).spans().keys() - forgotten
    path, edits = _edits_of(view, file)
    seen = set()
    for edit in sorted(edits, key=lambda each: (-each.at, -each.turn)):
        is_private = survey.private_words(edit.conversation).found_in(path)
        if is_private or not (request := _request_of(log, edit, is_shown)):
            continue
        key = (request[0].id, request[1].position)
        if key[0] in wanted and among.since <= request[1].at <= among.until and key not in seen:
            seen.add(key)
            yield request


def _edits_of(view: View, file: str) -> tuple[str, list[Edit]]:
    """Return a file's path in its working copy, and its edits in any copy of that project."""
    store = view.store
    checkout, path = _located(view, file)
    wanted = set(store.projects.own(checkout)) if checkout else set()

    @functools.cache
    def projects_at(root: str) -> list[str] | None:
        return store.projects.own(find_checkout(Path(root))) if os.path.isdir(root) else None

    def is_wanted(edit: Edit) -> bool:
        if not checkout or edit.root == storable(checkout.root):
            return True
        if (projects := projects_at(edit.root)) is None:  # that copy has been moved or removed
            conversation = store.archive().conversations.get(edit.conversation)
            projects = [conversation.project] if conversation else []
        return not wanted.isdisjoint(projects)

    return path, list(filter(is_wanted, store.archive().surveys.edits_of(path)))


def _located(view: View, file: str) -> tuple[Checkout | None, str]:
    if "\0" in file or storable(file) != file:
        raise InvalidInput("That is not a file's path.")
    own, user_home = view.principal.checkout, view.store.home.user_home
    if is_from_home(file) and user_home:
        file = os.path.join(user_home, file[2:])
    if not os.path.isabs(file) and (not own or own.named_remote):
        return own, os.path.normpath(file).replace(os.sep, "/")
    top = str(own.worktree) if own else ""
    near, from_top = (os.path.join(base, file) for base in (view.principal.cwd or top, top))
    is_from_the_top = os.path.lexists(from_top) and not os.path.lexists(near)
    path = os.path.normpath(from_top if is_from_the_top else near)
    if os.path.isdir(path):
        raise InvalidInput("That is a folder. Name a file in it.")
    checkout, within = place_of_file(path, top)
    return checkout, storable(within)


def _request_of(log: Conversations, edit: Edit, is_shown: _Test) -> _Request | None:
    """Return an edit's prompt, if that is logged. For a subagent's, it is the one to its parent."""
    conversation, prompt = log.get(edit.conversation), _prompt_at(log, edit)
    chain = {edit.conversation}
    while conversation and (not prompt or is_shown(conversation.id, prompt)):
        is_delegated = "subagent" in conversation.kinds and conversation.parent not in chain
        if not (is_delegated and (parent := log.get(conversation.parent))):
            return (conversation, prompt) if prompt else None
        conversation, prompt = parent, log.last_prompt(parent.id, edit.at)
        chain.add(parent.id)
    return None


def _prompt_at(log: Conversations, edit: Edit) -> ConversationEntry | None:
    """A prompt that is recorded in two forms is logged at the first, and surveyed at the last."""
    following = log.onwards(edit.conversation, edit.turn, 1)
    own = [e for e in following if record_position(e.position) == record_position(edit.turn)]
    candidates = own or log.before(edit.conversation, edit.turn, 1)
    return next((each for each in candidates if each.role == "user"), None)
