"""opencode fails to start if anyone else has its database locked, so reading must write nothing."""

import subprocess
import sys

import pytest

from fleet_memory_opencode import _rows
from support.world import tree

_WRITER = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (7)")
"""


@pytest.mark.parametrize("end", ["database.close()", "os._exit(0)"])
def test_a_database_that_nobody_has_open_is_read_whole_and_left_alone(tmp_path, end):
    file = tmp_path / "opencode.db"
    subprocess.run([sys.executable, "-c", _WRITER + end, file], check=True)
    before = tree(tmp_path)
    assert _rows(file, "SELECT x FROM t") == [(7,)]
    assert tree(tmp_path) == before
