import pytest

from support.served import serving


@pytest.fixture(scope="module")  # Playwright's event loop must be gone before other tests need one
def browser():
    from support.browser import chromium  # which skips where Playwright is missing

    with chromium() as started:
        yield started


@pytest.fixture
def server(world):
    with serving(world) as served:
        yield served


@pytest.fixture
def open_console(browser, world, server):
    from support.browser import Console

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
