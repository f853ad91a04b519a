"""All that a plugin imports. Part of the public API."""

from fleet_memory.core.access import Access
from fleet_memory.core.attention import Attention
from fleet_memory.core.checkout import Checkout, find_checkout
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.frontmatter import FrontMatter
from fleet_memory.core.frontmatter import split as split_front_matter
from fleet_memory.core.headings import parts_of as split_at_headings
from fleet_memory.core.limits import is_short_word
from fleet_memory.core.memory import Content, Link, Memory, Scope, Subagent
from fleet_memory.core.names import name_key
from fleet_memory.core.note_text import first_line
from fleet_memory.core.processes import is_running
from fleet_memory.host import transcripts
from fleet_memory.host.agent import Agent, LiveSession, Moment
from fleet_memory.host.config.edits import (
    AgentLock,
    Append,
    ConfigFile,
    Default,
    Entry,
    FileEdit,
    NoteFile,
    SetKey,
)
from fleet_memory.host.config.reading import has_users_text, read_config
from fleet_memory.host.config.toml_text import render as toml_value
from fleet_memory.host.launching import LaunchPlan, LaunchRequest
from fleet_memory.host.machine import Machine, Profile
from fleet_memory.host.notes.committed import read_committed_texts
from fleet_memory.host.notes.folder import NoteText, read_text, read_texts
from fleet_memory.host.notes.records import (
    IndexFile,
    Note,
    NoteStore,
    OutgoingNote,
    without_properties,
)
from fleet_memory.host.source import Source
from fleet_memory.host.specs import Notice, hookimpl
from fleet_memory.host.text_model import Completion, ModelFailed, TextModel, run_once
from fleet_memory.host.wiring import Wiring, runs_us

__all__ = [
    "Access",
    "Agent",
    "AgentLock",
    "Append",
    "Attention",
    "Checkout",
    "Completion",
    "ConfigFile",
    "Content",
    "Default",
    "Dialect",
    "Entry",
    "FileEdit",
    "FrontMatter",
    "IndexFile",
    "LaunchPlan",
    "LaunchRequest",
    "Link",
    "LiveSession",
    "Machine",
    "Memory",
    "ModelFailed",
    "Moment",
    "Note",
    "NoteFile",
    "NoteStore",
    "NoteText",
    "Notice",
    "OutgoingNote",
    "Profile",
    "Scope",
    "SetKey",
    "Source",
    "Subagent",
    "TextModel",
    "Wiring",
    "find_checkout",
    "first_line",
    "has_users_text",
    "hookimpl",
    "is_running",
    "is_short_word",
    "name_key",
    "read_committed_texts",
    "read_config",
    "read_text",
    "read_texts",
    "run_once",
    "runs_us",
    "split_at_headings",
    "split_front_matter",
    "toml_value",
    "transcripts",
    "without_properties",
]
