"""The pluggy hooks. A plugin is a module named by a `fleet_memory` entry point."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pluggy

from fleet_memory.adapters.agent import Agent, Source
from fleet_memory.adapters.machine import Machine
from fleet_memory.adapters.remote import Remote, RemoteAddress
from fleet_memory.adapters.text_model import TextModel
from fleet_memory.core.errors import Attention

PROJECT = "fleet_memory"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@dataclass(frozen=True)
class Notice:
    """One notification covering all the items that a piece of work left for the user."""

    message: str
    items: Sequence[Attention]


@hookspec
def fleet_memory_notice(notice: Notice) -> None:
    """Deliver a notice to the user, in whatever way the plugin can."""


@hookspec
def fleet_memory_agents() -> Iterable[Agent]:
    """Return the agents that this plugin adapts."""
    return ()


@hookspec
def fleet_memory_sources() -> Iterable[Source]:
    """Return further sources that notes can be imported from."""
    return ()


@hookspec(firstresult=True)
def fleet_memory_text_model(setting: str, machine: Machine) -> TextModel | None:
    """Return the model that this `model` setting names, or None if it is not this plugin's."""
    return None


@hookspec(firstresult=True)
def fleet_memory_remote(address: RemoteAddress) -> Remote | None:
    """Return the sync remote at this address, or None if it is not of this plugin's kind."""
    return None
