"""No test can reach this machine's agents: the environment is replaced before any of them runs."""

import functools
import gc
import os
import tempfile
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from support import isolation

isolation.prefer_memory_for_files()
_session_folder = tempfile.TemporaryDirectory(prefix="fleet-memory-tests-")
isolation.replace_environment(_session_folder.name)
isolation.hear_signals()

from fleet_memory.adapters import manager  # noqa: E402
from fleet_memory.platform import worker  # noqa: E402
from support.world import World  # noqa: E402

pytest_plugins = ["support.fixtures", "support.server_fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

manager.entry_points = functools.cache(manager.entry_points)  # each command would look again

_NEED_MORE_THAN_PYTHON = {"browser", "meaning", "postgres"}


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    variants = Counter()
    for item in items:
        variants[test := item.nodeid.partition("[")[0]] += 1
        if (quick := item.get_closest_marker("quick_first")) and variants[test] > quick.args[0]:
            item.add_marker("slow")
        if item.path.parent.name == "agents" or _NEED_MORE_THAN_PYTHON & {*item.fixturenames}:
            item.add_marker("slow")
            item.add_marker("processes")


def pytest_collection_finish():
    gc.freeze()  # or each collection of garbage goes through every module and test


@pytest.fixture(autouse=True)
def _stay_isolated():
    isolation.check(os.environ)
    yield
    isolation.check(os.environ)


@pytest.fixture(autouse=True)
def _in_process_unless_marked(request, monkeypatch):
    marked = request.node.get_closest_marker
    monkeypatch.setattr(World, "uses_processes", bool(marked("processes")))
    if not (marked("processes") or marked("worker")) or "no_worker" in request.fixturenames:
        monkeypatch.setattr(worker, "take_worker_lock", lambda _: None)  # as if one were running


@pytest.fixture
def no_worker():
    """Starts no worker from this process, in a test that otherwise has real processes."""
