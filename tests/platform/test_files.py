import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet_memory.platform import files

KILLED_BEFORE_THE_RENAME = """
import os, pathlib, sys
from fleet_memory.platform import files
os.replace = lambda *_: os._exit(9)
files.write_atomically(pathlib.Path(sys.argv[1]), b"never in place")
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "written").mkdir()
    return tmp_path / "written"


@pytest.fixture(params=["with locks", "without locks"])
def any_file_system(request, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    if request.param == "without locks":
        monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.usefixtures("any_file_system")
@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize(
    ("first", "second"),
    [("same", "same"), ("twin", ".twin"), ("n" * 80 + "1", "n" * 80 + "2")],
    ids=["one file", "a dot apart", "long names"],
)
def test_a_write_in_the_middle_of_another_spoils_neither(folder, monkeypatch, step, first, second):
    real = getattr(os, step)

    def interrupted(*args):
        monkeypatch.setattr(os, step, real)
        files.write_atomically(folder / second, b"second")
        assert (folder / second).read_bytes() == b"second"
        real(*args)

    monkeypatch.setattr(os, step, interrupted)
    files.write_atomically(folder / first, b"first")
    assert contents(folder) == {second: b"second"} | {first: b"first"}


@pytest.mark.usefixtures("any_file_system")
def test_racing_writers_all_succeed_and_readers_see_only_whole_files(folder):
    versions = [letter * 9000 for letter in (b"a", b"b", b"c", b"d")]

    def write_and_read(data):
        files.write_atomically(folder / "new" / "file", data)
        return files.read_if_present(folder / "new" / "file")

    with ThreadPoolExecutor(len(versions)) as pool:
        assert set(pool.map(write_and_read, versions * 40)) <= set(versions)
    assert os.listdir(folder / "new") == ["file"]


def test_the_next_write_clears_away_what_a_killed_one_left(folder):
    files.write_atomically(folder / "file", b"old")
    command = [sys.executable, "-c", KILLED_BEFORE_THE_RENAME, folder / "file"]
    assert subprocess.run(command, check=False).returncode == 9
    assert sorted(contents(folder).values()) == [b"never in place", b"old"]
    files.write_atomically(folder / "file", b"new")
    assert contents(folder) == {"file": b"new"}


def test_another_programs_lock_on_the_folder_holds_up_no_write(folder):
    fcntl = pytest.importorskip("fcntl")
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        files.write_atomically(folder / "file", b"new")
    finally:
        os.close(descriptor)
    assert contents(folder) == {"file": b"new"}
