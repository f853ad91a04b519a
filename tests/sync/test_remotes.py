"""Each kind of remote against the one contract, and a plugin's kind."""

import os
import subprocess
import uuid

import pytest

from fleet_memory.adapters.manager import Plugins
from fleet_memory.plugin import RemoteAddress, hookimpl
from fleet_memory.sync.remotes.encrypted import Encrypted, new_code
from fleet_memory.sync.remotes.git import GitRemote
from fleet_memory.testing import RemoteConformance


class TestGit(RemoteConformance):
    def open(self, folder, device):
        subprocess.run(["git", "init", "--quiet", "--bare", folder / "remote.git"], check=True)
        return Plugins().remote(
            RemoteAddress(str(folder / "remote.git"), "", folder / device, os.environ)
        )


class TestEncryptedGit(TestGit):
    code = new_code()

    def open(self, folder, device):
        return Encrypted(super().open(folder, device), self.code)


class TestServer(RemoteConformance):
    @pytest.fixture(autouse=True)
    def _account(self, any_server):
        self.url, self.key = any_server.url, any_server.account(f"a{uuid.uuid4().hex[:8]}")

    def open(self, folder, device):
        return Plugins().remote(RemoteAddress(self.url, self.key, folder / device, os.environ))


def test_a_plugin_adds_a_kind(tmp_path):
    class Vault(GitRemote):
        pass

    class Plugin:
        @hookimpl
        def fleet_memory_remote(self, address):
            return Vault(address) if address.url.startswith("vault+https://") else None

    kinds = [
        type(Plugins([Plugin()]).remote(RemoteAddress(url, "", tmp_path, {})))
        for url in ("vault+https://a", "/a")
    ]
    assert kinds == [Vault, GitRemote]
