"""A remote behind ssh, whose place is taken by a script that says what OpenSSH 9 does."""

import shlex

import pytest

from support.world import write

pytestmark = pytest.mark.posix("its ssh is a script for sh")
CHANGED_KEY = "\n".join(
    ["@" * 59, "@    WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!     @", "@" * 59]
)


@pytest.mark.parametrize(
    ("said", "state", "advice"),
    [
        ("Host key verification failed.", "failed", "`git ls-remote git@box.invalid:memory.git`"),
        (CHANGED_KEY, "failed", "`git ls-remote git@box.invalid:memory.git`"),
        ("git@box.invalid: Permission denied (publickey).", "failed", "refuses this device"),
        ("ssh: connect to host box.invalid port 22: Connection refused", "offline", "be reached"),
    ],
)
def test_only_what_may_pass_by_itself_counts_as_offline(device, said, state, advice):
    laptop = device("laptop")
    ssh = laptop.root / "ssh"
    write(ssh, f"#!/bin/sh\necho {shlex.quote(said)} >&2\nexit 255\n")
    ssh.chmod(0o700)
    laptop.env["GIT_SSH"] = str(ssh)
    laptop.save("ports")
    assert advice in laptop.refused("sync", "--remote", "git@box.invalid:memory.git")
    assert laptop.ok("status")["sync"]["state"] == state
