import time
from unittest import mock

import pytest

from support.world import write


@pytest.fixture
def commit(world):
    def commit(files=None, *removed, in_days=0):
        """With `in_days`, the commit is dated so that it follows what is saved next."""
        for name, text in (files or {}).items():
            write(world.cwd / name, text)
        for name in removed:
            (world.cwd / name).unlink()
        world.git(world.cwd, "add", "--all")
        date = f"@{int(time.time()) + in_days * 86_400} +0000"
        with mock.patch.dict(world.env, GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date):
            world.git(world.cwd, "commit", "--quiet", "--message=change")

    return commit
