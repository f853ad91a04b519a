"""Finding plugins and calling into them. A broken one is reported and skipped."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import TypeVar

import pluggy

from fleet_memory.adapters import specs
from fleet_memory.adapters.agent import Agent, Source
from fleet_memory.adapters.machine import Machine
from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.adapters.remote import Remote, RemoteAddress
from fleet_memory.adapters.text_model import TextModel
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.errors import Attention, FleetMemoryError, InvalidInput, describe
from fleet_memory.core.memory import Subagent
from fleet_memory.core.names import name_key

S = TypeVar("S", bound=Source)


class AdapterBroken(FleetMemoryError):
    kind = "plugin"


@contextlib.contextmanager
def adapter_errors(source: Source) -> Iterator[None]:
    """Wrap calls into an adapter, turning its bugs into an `AdapterBroken` that names it."""
    try:
        yield
    except (FleetMemoryError, OSError):
        raise
    except Exception as error:
        raise AdapterBroken(f"The {source.name} adapter failed: {describe(error)}") from error


@functools.cache
def load_agent(name: str) -> Agent | None:
    """Return the named agent's adapter, loading other plugins only if no entry point matches."""
    return Plugins(only=name).agents.get(name) or Plugins().agents.get(name)


class Plugins:
    def __init__(self, extra: Iterable[object] = (), only: str = "") -> None:
        """Load the installed plugins (or just the one named `only`), then those in `extra`."""
        self.problems: list[Attention] = []
        self._manager = pluggy.PluginManager(specs.PROJECT)
        self._manager.add_hookspecs(specs)
        for entry in sorted(entry_points(group=specs.PROJECT), key=lambda entry: entry.name):
            if only in ("", entry.name):
                with self._skip_if_broken(entry.name):
                    self._register(entry.load(), entry.name)
        for number, plugin in enumerate(extra, 1):
            name = getattr(plugin, "__name__", f"{type(plugin).__name__} {number}")
            with self._skip_if_broken(name):
                self._register(plugin, name)
        self.agents = self._collect("fleet_memory_agents", Agent, ())
        self.sources = self.agents | self._collect("fleet_memory_sources", Source, self.agents)
        self.dialects = {name: agent.dialect for name, agent in self.agents.items()}

    def agent(self, name: str) -> Agent:
        return _pick(self.agents, name, "agent")

    def source(self, name: str) -> Source:
        return _pick(self.sources, name, "source")

    def canonical(self, typed: str) -> str:
        """Return the name of the agent or source that `typed` means, or else `typed` itself."""
        return found.name if (found := find_by_name(self.sources, typed)) else typed

    def text_model(self, setting: str, machine: Machine) -> TextModel:
        given = {"setting": setting, "machine": machine}
        for offer in self._manager.hook.fleet_memory_text_model.get_hookimpls():
            with self._skip_if_broken(offer.plugin_name):
                if isinstance(model := offer.function(*map(given.get, offer.argnames)), TextModel):
                    return model
        raise InvalidInput(
            "No plugin knows that model. Give a server as http://HOST:PORT/v1#MODEL, with no key "
            "in the address, or an agent that answers one-shot prompts as AGENT or AGENT:MODEL."
        )

    def announce(self, notice: specs.Notice) -> None:
        for listener in self._manager.hook.fleet_memory_notice.get_hookimpls():
            with self._skip_if_broken(listener.plugin_name):
                listener.function(*[notice][: len(listener.argnames)])

    def remote(self, address: RemoteAddress) -> Remote:
        for offer in reversed(self._manager.hook.fleet_memory_remote.get_hookimpls()):
            with self._skip_if_broken(offer.plugin_name):
                if isinstance(remote := offer.function(address), Remote):
                    return remote
        raise InvalidInput(f"No plugin knows the kind of remote at {address.url}.")

    def _register(self, plugin: object, name: str) -> None:
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
        except pluggy.PluginValidationError:
            self._manager.unregister(plugin)
            raise

    def _collect(self, hook: str, kind: type[S], taken: Iterable[str]) -> dict[str, S]:
        found: dict[str, S] = {}
        # One at a time, since a hook call would let one plugin's error stop them all.
        for implementation in getattr(self._manager.hook, hook).get_hookimpls():
            with self._skip_if_broken(implementation.plugin_name):
                for offered in implementation.function() or ():
                    if not isinstance(offered, kind) or not offered.title:
                        raise TypeError(f"{hook} must give {kind.__name__} objects with a title")
                    if not re.fullmatch(r"[a-z][a-z0-9-]*", offered.name):
                        raise ValueError(f"{offered.name!r} is not a lower-case word")
                    if offered.name in found or offered.name in taken:
                        raise ValueError(f"the name {offered.name!r} is taken")
                    if isinstance(offered, Agent):
                        if not isinstance(offered.dialect, Dialect):
                            raise TypeError("`dialect` must be a Dialect")
                        offered.dialect.to_json()  # it raises for a string that cannot be read
                    found[offered.name] = offered
        return found

    @contextlib.contextmanager
    def _skip_if_broken(self, name: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            message = f"The plugin {name} was skipped: {describe(error)}. Upgrade or uninstall it."
            if Attention("plugin", message) not in self.problems:
                self.problems.append(Attention("plugin", message))


def find_by_name(known: dict[str, S], typed: str) -> S | None:
    """Return the source or agent whose name or title is `typed`, ignoring case."""
    spellings = ((each, (each.name, each.title)) for each in known.values())
    found = (each for each, names in spellings if name_key(typed) in map(name_key, names))
    return known.get(typed) or next(found, None)


def _pick(known: dict[str, S], name: str, noun: str) -> S:
    if name not in known:
        raise InvalidInput(f"No {noun} is named {name!r}. Use {', '.join(sorted(known))}.")
    return known[name]


def describe_subagent(name: str, env: Mapping[str, str], folder: Path, kind: str) -> Subagent:
    agent = load_agent(name)
    if agent is None:
        return Subagent(name, kind)
    with adapter_errors(agent):
        return agent.subagent(agent.profile(Machine(env)), folder, kind)


def stores_of_subagent(subagent: Subagent, env: Mapping[str, str], folder: Path) -> list[NoteStore]:
    """Return the stores known to hold this subagent's notes, for a session in `folder`."""
    agent = load_agent(subagent.agent)
    if agent is None:
        return []
    with adapter_errors(agent):
        stores = agent.subagent_stores(agent.profile(Machine(env)), folder)
        return [each for each in stores if each.subagent == subagent.name and not each.problem]
