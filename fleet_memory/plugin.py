"""The plugin API, as docs/write-an-adapter.md describes it."""

from fleet_memory.adapters import transcripts
from fleet_memory.adapters.agent import Agent, LiveSession, Moment
from fleet_memory.adapters.launch import LaunchPlan, LaunchRequest
from fleet_memory.adapters.machine import Machine, Profile
from fleet_memory.adapters.notes.folder import NoteText, read_text, read_texts
from fleet_memory.adapters.notes.records import (
    IndexFile,
    Note,
    NoteStore,
    OutgoingNote,
    without_properties,
)
from fleet_memory.adapters.source import Source
from fleet_memory.adapters.specs import Notice, hookimpl
from fleet_memory.adapters.text_model import Completion, ModelFailed, TextModel
from fleet_memory.adapters.wiring import Wiring
from fleet_memory.configedit.edits import (
    AgentLock,
    Append,
    ConfigFile,
    Default,
    Entry,
    FileEdit,
    NoteFile,
    SetKey,
)
from fleet_memory.core.attention import Attention
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.frontmatter import FrontMatter
from fleet_memory.core.memory import Content, Link, Memory, Scope, Subagent
from fleet_memory.core.permissions import Access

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
