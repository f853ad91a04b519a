"""The conformance suite that every adapter must pass. Part of the public API.

Subclass it in a pytest module:

    class TestMyAgent(AdapterConformance):
        agent = MyAgent()

        def install(self, home):
            (home / ".my-agent").mkdir()

Everything happens in pytest's `tmp_path`, with an environment of its own.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import pytest

from fleet_memory.adapters.agent import Agent
from fleet_memory.adapters.machine import Machine
from fleet_memory.adapters.manager import Plugins
from fleet_memory.adapters.remote import PushRaceLost, Remote
from fleet_memory.adapters.specs import hookimpl
from fleet_memory.adapters.wiring import wiring_for
from fleet_memory.app.doctor import examine
from fleet_memory.configedit.edits import ConfigFile, FileEdit
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Author, Content, Scope
from fleet_memory.core.records import State
from fleet_memory.library.client import FleetMemory
from fleet_memory.platform.home import DEFAULT_NAME, HOME_VARIABLES, WINDOWS_LAUNCHER_NAME, Home
from fleet_memory.platform.programs import with_essentials
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import OWNER
from fleet_memory.sync import records

__all__ = ["AdapterConformance", "RemoteConformance"]


class AdapterConformance:
    agent: Agent

    def install(self, home: Path) -> None:
        """Make the agent look installed in this invented home. `home/bin` is the PATH."""
        raise NotImplementedError

    def add_note(self, home: Path, working_copy: Path, text: str) -> bool:
        """Give the agent a note of that project's, or else the user's. False if it keeps none."""
        return False

    def test_an_absent_agent_gets_no_files(self, tmp_path: Path) -> None:
        with _Setting(self.agent, tmp_path) as setting:
            before = setting.files()
            assert not self.agent.is_installed(setting.machine)
            setting.fleet.on()
            assert setting.files() == before

    def test_the_adapter_itself_writes_nothing(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            before, agent = setting.files(), self.agent
            profile, folders = agent.profile(setting.machine), [setting.project]
            assert setting.edits() == setting.edits()
            for store in agent.note_stores(profile, folders):
                list(agent.read(store))
            list(agent.problems(profile, folders))
            list(agent.live_sessions(profile))
            assert setting.files() == before

    def test_its_dialect_and_profile_survive_being_saved(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            saved = json.dumps(self.agent.dialect.to_json())
            assert json.dumps(Dialect.from_json(json.loads(saved)).to_json()) == saved
            details = dict(self.agent.profile(setting.machine).details)
            assert json.loads(json.dumps(details)) == details

    def test_on_on_off_gives_back_every_byte(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            before = setting.files()
            setting.switch_on()
            switched = setting.files()
            setting.switch_on()
            assert setting.files() == switched
            assert setting.fleet.off().phase == "off"
            assert setting.files() == before

    def test_its_entries_name_no_path_of_this_machine(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            before = setting.files()
            setting.switch_on()
            # On Windows a server is started by the launcher's full path, as no shell runs.
            launcher = json.dumps(str(setting.store / WINDOWS_LAUNCHER_NAME)).encode()
            changed = (data.replace(launcher, b"") for data in setting.changed_since(before))
            home = (os.fsencode(setting.home), json.dumps(str(setting.home))[1:-1].encode())
            assert not [data for data in changed if any(each in data for each in home)]

    def test_its_server_and_hooks_start_and_answer(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            setting.switch_on()
            home, plugins = Home(setting.store), Plugins(setting.plugins)
            with Runtime(home, setting.env, OWNER, setting.project, plugins) as runtime:
                faults = [finding.message for finding in examine(runtime) if finding.is_fault]
            assert not faults, faults

    def test_a_config_that_cannot_be_parsed_is_left_alone(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            for file in setting.edits():
                if isinstance(file, ConfigFile):
                    file.path.parent.mkdir(parents=True, exist_ok=True)
                    file.path.write_bytes(b"{[ broken")
                    before = setting.files()
                    told = [item.message for item in setting.fleet.on([self.agent.name]).attention]
                    assert any(str(file.path) in message for message in told), told
                    assert setting.files() == before
                    file.path.unlink()

    def test_its_notes_come_in_once_and_go_back_only_if_it_says_so(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            fleet, project = setting.fleet, setting.project
            has_note = self.add_note(setting.home, project, "Its own fact.")
            expected = ["Its own fact."] if has_note else []
            before = setting.files()
            setting.switch_on()
            assert setting.bodies() == expected, f"`on` imported {setting.bodies()}"
            stores = list(self.agent.note_stores(self.agent.profile(setting.machine), [project]))
            is_the_users = bool(stores) and all(each.scope is Scope.USER for each in stores)
            scope = Scope.USER if is_the_users else Scope.PROJECT
            fleet.save("fresh", "Saved meanwhile", "A new fact.", project=project, scope=scope)
            fleet.off(user_memories=is_the_users)
            is_written = any(b"A new fact." in data for data in setting.changed_since(before))
            assert is_written == self.agent.writes_back, (
                f"`writes_back` is {self.agent.writes_back}, but `off` wrote {is_written:d} "
                f"{scope} memories. A write-back needs a store that is marked `loaded`."
            )
            setting.switch_on()
            assert len(setting.bodies()) == len(expected) + 1, f"Then it had {setting.bodies()}"

    def test_a_launch_keeps_the_users_arguments_and_edits_nothing(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            fleet, args = setting.fleet, ["--flag", "a value", "--", "--not-a-flag"]
            while_off = fleet.launch(self.agent.name, setting.project, args)
            assert (while_off.args, while_off.env) == (args, {})
            setting.switch_on()
            before = setting.files()
            for standalone in (False, True):
                launch = fleet.launch(self.agent.name, setting.project, args, standalone=standalone)
                remaining = iter(launch.args)
                assert launch.has_memory
                assert all(word in remaining for word in args), launch.args
                assert launch.args[-2:] == args[-2:]
            assert setting.files() == before

    @contextlib.contextmanager
    def _installed(self, tmp_path: Path) -> Iterator[_Setting]:
        with _Setting(self.agent, tmp_path) as setting:
            self.install(setting.home)
            assert self.agent.is_installed(setting.machine)
            yield setting


class _Setting:
    def __init__(self, agent: Agent, folder: Path) -> None:
        self._agent = agent
        self.home = folder.resolve() / "a user's home"
        self.store = self.home / DEFAULT_NAME
        self.project = self.home / "repos" / "app"
        (self.project / ".git").mkdir(parents=True)
        (self.project / ".git" / "HEAD").write_bytes(b"ref: refs/heads/main\n")
        (self.home / "bin").mkdir()
        self.env = with_essentials(dict.fromkeys(HOME_VARIABLES, str(self.home)))
        self.env |= {"PATH": str(self.home / "bin"), "HF_HUB_OFFLINE": "1"}
        self.machine = Machine(self.env)
        offer = SimpleNamespace(fleet_memory_agents=hookimpl(lambda: [agent]))
        self.plugins = [] if agent.name in Plugins().agents else [offer]
        self.fleet = FleetMemory(self.store, self.env, self.plugins)

    def __enter__(self) -> _Setting:
        return self

    def __exit__(self, *_: object) -> None:
        self.fleet.stop_worker()

    def switch_on(self) -> None:
        status = self.fleet.on([self._agent.name])
        phases = [agent.phase for agent in status.agents if agent.agent == self._agent.name]
        assert phases == ["on"], status.attention

    def bodies(self) -> list[str]:
        return [memory.body for memory in self.fleet.memories(project=self.project)]

    def edits(self) -> list[FileEdit]:
        wiring = wiring_for(self._agent.name, Home(self.store), self.home)
        return list(self._agent.config_edits(self._agent.profile(self.machine), wiring))

    def changed_since(self, before: dict[Path, bytes | None]) -> list[bytes]:
        return [data for path, data in self.files().items() if data and data != before.get(path)]

    def files(self) -> dict[Path, bytes | None]:
        outside = (path for path in self.home.rglob("*") if not path.is_relative_to(self.store))
        return {path: path.read_bytes() if path.is_file() else None for path in outside}


class RemoteConformance:
    """Subclass it under pytest, and give `open`, to check a kind of sync remote."""

    def open(self, folder: Path, device: str) -> Remote:
        """Return a device's way to a user's own remote. Each folder has a new remote."""
        raise NotImplementedError

    def test_a_push_reaches_another_device_once(self, tmp_path: Path) -> None:
        one, other = self.open(tmp_path, "one"), self.open(tmp_path, "other")
        seen = other.changes("")
        assert seen.is_whole
        files = dict([_memory_file(1, "Café."), _memory_file(2, "Two.")])
        pushed = one.push(one.changes("").cursor, files, erase=False)
        news = other.changes(seen.cursor)
        assert {path: news.versions[path] for path in files} == pushed.versions
        assert dict(other.read(pushed.versions)) == files
        for device, cursor in ((one, pushed.cursor), (other, news.cursor)):
            assert not device.changes(cursor).versions

    def test_only_what_changed_follows_a_cursor(self, tmp_path: Path) -> None:
        one, other = self.open(tmp_path, "one"), self.open(tmp_path, "other")
        files = dict([_memory_file(1, "a"), _memory_file(2, "b")])
        first = one.push(one.changes("").cursor, files, erase=False)
        seen, (path, data) = other.changes(""), _memory_file(1, "c")
        one.push(one.changes(first.cursor).cursor, {path: data}, erase=False)
        news = other.changes(seen.cursor)
        assert (list(news.versions), news.is_whole) == ([path], False)
        assert news.versions[path] != first.versions[path]

    def test_a_push_on_a_stale_cursor_changes_nothing(self, tmp_path: Path) -> None:
        one, other = self.open(tmp_path, "one"), self.open(tmp_path, "other")
        stale, (path, data) = other.changes("").cursor, _memory_file(1, "first")
        pushed = one.push(one.changes("").cursor, {path: data}, erase=False)
        with pytest.raises(PushRaceLost):
            other.push(stale, dict([_memory_file(1, "second")]), erase=False)
        assert other.changes("").versions[path] == pushed.versions[path]

    def test_an_unknown_cursor_gets_every_file(self, tmp_path: Path) -> None:
        one, (path, data) = self.open(tmp_path, "one"), _memory_file(1, "a")
        one.push(one.changes("").cursor, {path: data}, erase=False)
        changes = one.changes("1" * 40)
        assert changes.is_whole and path in changes.versions

    def test_a_deleted_file_is_gone_and_erasing_keeps_the_rest(self, tmp_path: Path) -> None:
        one, other = self.open(tmp_path, "one"), self.open(tmp_path, "other")
        change = records.HeldChange(memory_id="3" * 16, place="user:")
        hold = records.SharedHold(id="4" * 16, author=Author(), reason="a test", changes=[change])
        held, (path, data) = records.hold_path(hold.id), _memory_file(1, "a")
        files = {path: data, held: records.encoded(hold)}
        pushed = one.push(one.changes("").cursor, files, erase=False)
        seen = other.changes("")
        one.push(one.changes(pushed.cursor).cursor, {held: None}, erase=True)
        news, whole = other.changes(seen.cursor), other.changes("")
        assert news.is_whole or news.versions[held] == ""
        assert held not in whole.versions
        assert dict(other.read({path: whole.versions[path]})) == {path: data}


def _memory_file(number: int, body: str) -> tuple[str, bytes]:
    id_, lineage = f"{number:016x}", [digest(body)[:16]]
    text = records.text_of(Content(f"note-{number}", "About it", body), 1, 1)
    live = records.SharedMemory(id=id_, place="user:", state=State.LIVE, lineage=lineage, text=text)
    return records.memory_path(id_), records.encoded(live)
