import pytest

from fleet_memory.app import lifecycle
from support.transcripts import ClaudeSession


@pytest.fixture
def no_worker(monkeypatch):
    monkeypatch.setattr(lifecycle, "wake_worker", lambda *_: None)


@pytest.fixture
def talk(on_world):
    """A session without hooks, in which the user and the model have said these things in turn."""

    def talk(session_id, *texts, **how):
        session = ClaudeSession(on_world, session_id, None, first_prompt=texts[0], **how)
        for position, text in enumerate(texts[1:]):
            (session.prompt if position % 2 else session.reply)(text)
        on_world.ok("conversations")
        return session

    return talk
