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

from fleet_memory.adapters.agent import Agent
from fleet_memory.adapters.machine import Machine
from fleet_memory.adapters.manager import Plugins
from fleet_memory.adapters.specs import hookimpl
from fleet_memory.adapters.wiring import wiring_for
from fleet_memory.app.doctor import examine
from fleet_memory.configedit.edits import ConfigFile
from fleet_memory.core.dialect import Dialect
from fleet_memory.library.client import FleetMemory
from fleet_memory.platform.home import DEFAULT_NAME, Home
from fleet_memory.runtime import Runtime

__all__ = ["AdapterConformance"]


class AdapterConformance:
    agent: Agent

    def install(self, home: Path) -> None:
        """Make the agent look installed in this invented home. `home/bin` is the PATH."""
        raise NotImplementedError

    def add_note(self, home: Path, working_copy: Path, text: str) -> bool:
        """Give the agent a note of its own for that project. False if it keeps none."""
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
            wiring = wiring_for(agent.name, Home(setting.store), setting.home)
            assert list(agent.config_edits(profile, wiring)) == list(
                agent.config_edits(profile, wiring)
            )
            for store in agent.note_stores(profile, folders):
                list(agent.read(store))
            list(agent.problems(profile, folders))
            list(agent.live_sessions(profile))
            assert setting.files() == before

    def test_its_dialect_and_profile_survive_being_saved(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            dialect = self.agent.dialect
            assert Dialect.from_json(json.loads(json.dumps(dialect._asdict()))) == dialect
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
            edited = [data for path, data in setting.files().items() if data != before.get(path)]
            assert not [data for data in edited if data and os.fsencode(setting.home) in data]

    def test_its_server_and_hooks_start_and_answer(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            setting.switch_on()
            plugins = Plugins(setting.plugins)
            with Runtime(Home(setting.store), setting.env, setting.project, plugins) as runtime:
                faults = [finding.message for finding in examine(runtime) if finding.is_fault]
            assert not faults, faults

    def test_a_config_that_cannot_be_parsed_is_left_alone(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            wiring = wiring_for(self.agent.name, Home(setting.store), setting.home)
            for file in self.agent.config_edits(self.agent.profile(setting.machine), wiring):
                if isinstance(file, ConfigFile):
                    file.path.parent.mkdir(parents=True, exist_ok=True)
                    file.path.write_text("{[ broken")
                    before = setting.files()
                    told = [item.message for item in setting.fleet.on([self.agent.name]).attention]
                    assert any(str(file.path) in message for message in told), told
                    assert setting.files() == before
                    file.path.unlink()

    def test_its_notes_come_in_once_and_go_back_only_if_it_says_so(self, tmp_path: Path) -> None:
        with self._installed(tmp_path) as setting:
            fleet, project = setting.fleet, setting.project
            expected = (
                ["Its own fact."] if self.add_note(setting.home, project, "Its own fact.") else []
            )
            before = setting.files()
            setting.switch_on()
            assert [memory.body for memory in fleet.memories(project=project)] == expected
            fleet.save("fresh", "Saved meanwhile", "A new fact.", project=project)
            fleet.off()
            written = [data for path, data in setting.files().items() if data != before.get(path)]
            assert (
                any(b"A new fact." in (data or b"") for data in written) == self.agent.writes_back
            )
            setting.switch_on()
            assert len(fleet.memories(project=project)) == len(expected) + 1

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
        self._name = agent.name
        self.home = folder.resolve() / "a user's home"
        self.store = self.home / DEFAULT_NAME
        self.project = self.home / "repos" / "app"
        (self.project / ".git").mkdir(parents=True)
        (self.project / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
        (self.home / "bin").mkdir()
        self.env = {"HOME": str(self.home), "PATH": str(self.home / "bin"), "HF_HUB_OFFLINE": "1"}
        self.machine = Machine(self.env)
        offer = SimpleNamespace(fleet_memory_agents=hookimpl(lambda: [agent]))
        self.plugins = [] if agent.name in Plugins().agents else [offer]
        self.fleet = FleetMemory(self.store, self.env, self.plugins)

    def __enter__(self) -> _Setting:
        return self

    def __exit__(self, *_: object) -> None:
        self.fleet.stop_worker()

    def switch_on(self) -> None:
        status = self.fleet.on([self._name])
        phases = [agent.phase for agent in status.agents if agent.agent == self._name]
        assert phases == ["on"], status.attention

    def files(self) -> dict[Path, bytes | None]:
        outside = (path for path in self.home.rglob("*") if not path.is_relative_to(self.store))
        return {path: path.read_bytes() if path.is_file() else None for path in outside}
