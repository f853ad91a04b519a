import pytest

from support.browser import Console, chromium
from support.served import serving


@pytest.fixture(scope="module")  # Playwright's event loop must be gone before other tests need one
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def server(world):
    with serving(world) as served:
        yield served


@pytest.fixture
def open_console(browser, world, server):
    opened = []

    def open_console(**options):
        opened.append(Console(browser, world, server.url, **options))
        return opened[-1]

    yield open_console
    for each in opened:
        each.context.close()
    assert [fault for each in opened for fault in each.faults] == []


@pytest.fixture
def console(open_console):
    return open_console()
