import pytest

from support.transcripts import ClaudeSession


@pytest.fixture
def talk(on_world):
    """A Claude Code session in which the user and the model have said these things in turn."""

    def talk(session_id, *texts, **how):
        session = ClaudeSession(on_world, session_id, first_prompt=texts[0], **how)
        for position, text in enumerate(texts[1:]):
            (session.prompt if position % 2 else session.reply)(text)
        return session

    return talk
