import pytest

from support.world import write


@pytest.fixture
def commit(world):
    def commit(files=None, *removed):
        for name, text in (files or {}).items():
            write(world.cwd / name, text)
        for name in removed:
            (world.cwd / name).unlink()
        world.git(world.cwd, "add", "--all")
        world.git(world.cwd, "commit", "--quiet", "--message=change")

    return commit
