"""Runs one command again and again, with a fault at each of its writes in turn.

A write is anything that changes a file or folder, starts git, or commits to a database. Each run
is a fork of this process, which has every import done, and starts from the same files.

Usage: faults.py JOB.json. Prints a line of JSON for each run and waits for a line on stdin, so that
the test can recover and check before the files are put back.
"""

import contextlib
import errno
import json
import os
import shutil
import sqlite3
import sys
import traceback
from pathlib import Path

import filelock  # noqa: F401
import jinja2  # noqa: F401
import rich.progress  # noqa: F401

from fleet_memory.adapters.manager import Plugins
from fleet_memory.app import lifecycle
from fleet_memory.cli.main import app
from fleet_memory.store import database

ERRORS = {"disk full": errno.ENOSPC, "read-only": errno.EROFS}
_CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "subprocess.Popen"}
_NEEDS_NO_SPACE = {"os.remove", "os.rmdir"}
NOT_REACHED = 99


class Saboteur:
    """Kills at the chosen write, or fails that one and, as a disk would, all that follow."""

    def __init__(self, fault, at):
        self.fault, self.remaining = fault, at

    def write(self, event):
        self.remaining -= 1
        if self.remaining > 0 or (self.remaining < 0 and self._is_spared(event)):
            return
        if self.fault == "kill":
            os.kill(os.getpid(), 9)  # on Windows any number ends it at once
        if event == "commit":
            raise sqlite3.OperationalError(os.strerror(ERRORS[self.fault]))
        raise OSError(ERRORS[self.fault], os.strerror(ERRORS[self.fault]))

    def _is_spared(self, event):
        return self.fault == "disk full" and event in _NEEDS_NO_SPACE

    def audit(self, event, args):
        creates = event == "open" and isinstance(args[2], int) and args[2] & os.O_CREAT
        if event in _CHANGES or (creates and not os.path.exists(args[0])):
            self.write(event)

    def install(self):
        immediate = database.immediate

        @contextlib.contextmanager
        def failing_commit(connection):
            with immediate(connection):
                yield
                self.write("commit")

        database.immediate = failing_commit
        sys.addaudithook(self.audit)


def run_once(args, fault, at):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    complaints = os.dup(2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(1, 2)
    lifecycle.wake_worker = lambda *_: None  # the test decides who recovers
    saboteur = Saboteur(fault, at)
    saboteur.install()
    try:
        app(args)
    except SystemExit as stop:
        os._exit(NOT_REACHED if saboteur.remaining > 0 else stop.code or 0)
    except BaseException:
        os.write(complaints, traceback.format_exc().encode())
    os._exit(70)


def main(job):
    Plugins()
    home, backup = Path(job["home"]), Path(job["home"] + ".backup")
    shutil.copytree(home, backup, symlinks=True)
    for at in range(job["first"], 10_000, job["step"]):
        os.chdir(job["cwd"])
        code = run_once(job["args"], job["fault"], at)
        if code == NOT_REACHED:
            return
        print(json.dumps({"at": at, "code": code}), flush=True)
        if not sys.stdin.readline():
            return
        shutil.rmtree(home)
        shutil.copytree(backup, home, symlinks=True)


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
