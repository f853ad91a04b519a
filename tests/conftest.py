"""No test can reach this machine's agents: the environment is replaced before any of them runs."""

import functools
import gc
import hashlib
import os
import sys
import tempfile
from collections import Counter

import psutil
import pytest
from hypothesis import HealthCheck, settings

from support import isolation

isolation.prefer_memory_for_files()
_session_folder = tempfile.TemporaryDirectory(
    prefix="fleet-memory-tests-", ignore_cleanup_errors=True
)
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


def _skip_at_a_symlink(event, args):
    if event == "os.symlink" and not str(args[1]).endswith("current"):  # that one is pytest's
        pytest.skip("Wine says that it has made a symlink, and makes none")


if "FLEET_MEMORY_TESTS_WINE" in os.environ:
    os.getppid = psutil.Process().ppid  # Python's own crashes there
    sys.addaudithook(_skip_at_a_symlink)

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
        if isolation.ON_WINDOWS and (posix := item.get_closest_marker("posix")):
            item.add_marker(pytest.mark.skip(f"not on Windows: {posix.args[0]}"))
        if not isolation.ON_WINDOWS and item.get_closest_marker("windows"):
            item.add_marker(pytest.mark.skip("only on Windows, or by `make test-windows`"))
    if share := os.environ.get("FLEET_MEMORY_TESTS_SHARE"):  # `4` or `4:SEED`
        count, _, seed = share.partition(":")
        items[:] = (each for each in items if _is_in_share(each, int(count), seed))
    if shard := os.environ.get("FLEET_MEMORY_TESTS_SHARD"):
        number, count = map(int, shard.split("/"))
        items[:] = items[number::count]


def _is_in_share(item, count, seed):
    """Tests that are about Windows are in every share."""
    is_kept = item.get_closest_marker("windows") or item.path.name == "test_shared_configs.py"
    return is_kept or hashlib.sha256(f"{seed} {item.nodeid}".encode()).digest()[0] % count == 0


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
