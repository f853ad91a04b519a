"""The plugin API, as docs/write-an-adapter.md describes it."""

from fleet_memory.core.access import Access
from fleet_memory.core.attention import Attention
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.frontmatter import FrontMatter
from fleet_memory.core.memory import Content, Link, Memory, Scope, Subagent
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
from fleet_memory.host.launching import LaunchPlan, LaunchRequest
from fleet_memory.host.machine import Machine, Profile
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
from fleet_memory.host.text_model import Completion, ModelFailed, TextModel
from fleet_memory.host.wiring import Wiring

__all__ = [
    "Access",
    "Agent",
    "AgentLock",
    "Append",
    "Attention",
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
    "hookimpl",
    "read_text",
    "read_texts",
    "transcripts",
    "without_properties",
]
