import pytest

from promises.stored_home import without_worker
from support.days import set_clock, use_daily


@pytest.fixture(autouse=True)
def _by_this_clock_alone(world, no_worker):
    with without_worker(world):
        yield


@pytest.mark.parametrize("days", [365, -365])
@pytest.mark.quick_first(1)
def test_a_jump_erases_nothing(world, logged_talk, monkeypatch, days):
    logged_talk("s1", "Hello.", "Hello.")
    world.save("before")
    world.ok("forget", "before")
    use_daily(world, monkeypatch, 1, 20)
    for day in (days, days + 1):
        set_clock(monkeypatch, day)
        world.save(f"during {day}")
        world.ok("forget", f"during {day}")
        world.ok("worker", "now")
    use_daily(world, monkeypatch, 21, 22)
    world.ok("worker", "now")
    assert len(world.names("--trash")) == 3
    assert len(world.ok("conversations")["conversations"]) == 1


def test_talk_is_logged_after_switching_on_with_a_clock_that_was_ahead(
    world, logged_talk, monkeypatch
):
    world.ok("off", "--yes")
    set_clock(monkeypatch, 2)
    world.ok("on", "--yes")
    set_clock(monkeypatch, 0)
    logged_talk("s1", "Hello.", "Hello.")
    assert len(world.ok("conversations")["conversations"]) == 1


def test_a_failure_noted_by_that_clock_is_tried_again(world, logged_talk, chat_server, monkeypatch):
    logged_talk("s1", "Hello.", "Hello.")
    world.ok("config", "set", "model", chat_server.url)
    chat_server.answer = 500
    set_clock(monkeypatch, 5)
    world.run("worker", "now")
    set_clock(monkeypatch, 0)
    runs = world.open_store().model_runs
    assert runs.pause_of(chat_server.url) and not runs.is_paused(chat_server.url)
