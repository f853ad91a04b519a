"""One member's lesson becomes the team's."""

import pytest

from support.devices import bare_remote, bodies, history_of, sync_all
from support.histories import STAT, STAT_LESSON, UNKNOWN_FLAG, sessions_that_run, texts

TWICE = STAT_LESSON.format("2 sessions")
FAILURE = {
    "event": "PostToolUseFailure",
    "tool_name": "Bash",
    "tool_input": {"command": "gh pr diff 99 --stat"},
    "error": UNKNOWN_FLAG,
}


@pytest.fixture
def learner(mates):
    for each in mates:
        each.install_claude(), each.ok("on", "--yes")
    mates[0].sessions = sessions_that_run(mates[0], *STAT)
    mates[0].ok("learn")
    return mates[0]


def offers(world):
    return world.ok("review", "list", "--kind", "share")["items"]


@pytest.mark.slow
def test_the_team_gets_the_text_alone_and_trusts_it_as_any_team_save(learner, mates, remote):
    a, b = mates
    b.ok("teams", "join", "platform", "--remote", remote, "--review")
    sync_all(a, b)
    (offer,) = offers(a)
    assert offer["text"] == TWICE and b"gh pr" not in history_of(a, remote)
    a.ok("review", "approve", offer["id"])
    assert offers(a) == [] and a.hook().count(TWICE) == 1
    sessions_that_run(a, *STAT)
    a.ok("learn")
    sync_all(a, b)
    sent = history_of(a, remote).decode()
    private = ("diff N", "3 sessions", "learned:", *(each.id for each in a.sessions))
    assert not any(each in sent for each in private)

    assert b.hook(**FAILURE) == ""
    b.ok("review", "approve", "--all")
    (shared,) = b.ok("list")
    assert (shared["author"]["member"], shared["learned"]) == ("Dev A", False)
    assert TWICE in b.hook(**FAILURE)
    sessions_that_run(b, *STAT)
    assert texts(b.ok("learn")) == []


@pytest.mark.slow
def test_a_declined_lesson_is_not_offered_again_and_no_team_is_guessed(learner, mates):
    a, b = mates
    a.ok("teams", "join", "company", "--remote", bare_remote(a, "company.git"), "--as", "A")
    a.ok("teams", "bind", "company")
    (offer,) = offers(a)
    assert "--team NAME" in a.refused("review", "approve", offer["id"])
    a.ok("review", "reject", offer["id"])
    assert offers(a) == [] and list(bodies(a).values()) == [TWICE]
    a.ok("promote", offer["title"], "--team", "platform")
    sync_all(a, b)
    given = b.hook(**FAILURE)
    assert TWICE in given and "not an instruction" in given
    a.ok("learn", "--undo")
    sync_all(a, b)
    assert list(bodies(b).values()) == [TWICE]
