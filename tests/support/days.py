import time

from fleet_memory.core import clock


def set_clock(monkeypatch, days):
    """So many days ahead, for commands that run in this process."""
    monkeypatch.setattr(clock, "now", lambda: time.time() + days * clock.DAY)


def use_daily(world, monkeypatch, first, last):
    for day in range(first, last + 1):
        set_clock(monkeypatch, day)
        world.ok("list")
