import os
import subprocess

import pytest

from support.world import PROGRAM


class Terminal:
    """A command whose input is a terminal."""

    def __init__(self, world, *args):
        pty = pytest.importorskip(
            "pty", reason="there are no pseudo-terminals", exc_type=ImportError
        )
        self._ours, theirs = pty.openpty()
        self.process = subprocess.Popen(
            [*PROGRAM, *map(str, args)],
            env=world.env,
            cwd=world.cwd,
            stdin=theirs,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        os.close(theirs)
        self.output = ""

    def expect(self, text):
        start = len(self.output)
        while text not in self.output[start:]:
            chunk = os.read(self.process.stdout.fileno(), 4096)
            assert chunk, self.output
            self.output += chunk.decode(errors="replace")
        return self

    def type(self, text):
        os.write(self._ours, text.encode())
        return self

    def finish(self):
        self.output += self.process.communicate(timeout=120)[0].decode()
        os.close(self._ours)
        return self.process.returncode
