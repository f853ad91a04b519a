"""One list of the sessions that hooks reported and the conversations that are kept."""

from typing import NamedTuple

from fleet_memory.app.conversations import conversation_of, history_of
from fleet_memory.app.sessions import list_sessions
from fleet_memory.core.archive_records import ArchiveFilter, Conversation
from fleet_memory.core.paging import PAGE, Paged
from fleet_memory.core.records import Session
from fleet_memory.runtime import Runtime

_SEARCHED = 1_000
LAST_PAGE = 400


class Row(NamedTuple):
    """A session, its conversation, or both."""

    id: str
    at: float
    session: Session | None
    conversation: Conversation | None


def session_rows(runtime: Runtime, where: ArchiveFilter, page: int) -> Paged[Row]:
    """Return a page of them, the latest first. A project is known by the conversation alone."""
    end = page * PAGE
    talks = history_of(runtime, where, None).newest(end + 1)
    rows = {each.id: Row(each.id, each.updated, None, each) for each in talks}
    for each in _latest(runtime, end + 1):
        if each.id in rows:
            rows[each.id] = rows[each.id]._replace(session=each)
        elif where.repository == "*":
            rows[each.id] = _row_of(runtime, each)
    ordered = sorted(rows.values(), key=lambda row: -row.at)
    return Paged(ordered[end - PAGE : end], page, len(ordered) > end, None)


def sessions_named(runtime: Runtime, text: str) -> list[Row]:
    """Return the latest sessions whose id, agent, folder or branch has each of these words."""
    wanted = text.casefold().split()

    def fits(each: Session) -> bool:
        about = " ".join((each.id, each.agent, each.identity, each.folder, each.branch)).casefold()
        return all(word in about for word in wanted)

    found = list(filter(fits, _latest(runtime, _SEARCHED)))
    return [_row_of(runtime, each) for each in found[:PAGE]]


def has_a_timeline(runtime: Runtime, session_id: str) -> bool:
    return any(each.id == session_id for each in runtime.store.sessions.listed(5, session_id))


def _latest(runtime: Runtime, most: int) -> list[Session]:
    forgotten = runtime.store.derivations.forgotten()
    found = list_sessions(runtime, most + len(forgotten))
    return [each for each in found if each.id not in forgotten][:most]


def _row_of(runtime: Runtime, session: Session) -> Row:
    talk = conversation_of(runtime, session.id)
    return Row(session.id, talk.updated if talk else session.started, session, talk)
