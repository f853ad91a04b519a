"""The plugin API, as docs/how-to/write-an-adapter.md describes it."""

from fleet_memory.adapters import transcripts
from fleet_memory.adapters.agent import Agent, HookTrust, LiveSession, Moment, Source
from fleet_memory.adapters.agent_model import AgentModel, Printed
from fleet_memory.adapters.dialect_presets import COMMON_DIALECT, PLUGIN_DIALECT
from fleet_memory.adapters.instructions import Loaded, Place, first_of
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
from fleet_memory.adapters.remote import (
    Changes,
    Offline,
    Pushed,
    PushRaceLost,
    Rejected,
    Remote,
    RemoteAddress,
)
from fleet_memory.adapters.scripts import PluginAgent, plugin_script
from fleet_memory.adapters.specs import Notice, hookimpl
from fleet_memory.adapters.text_model import Completion, ModelFailed, TextModel
from fleet_memory.adapters.versions import Versions
from fleet_memory.adapters.wiring import HOOK_NAME, Wiring
from fleet_memory.configedit.draft import read_config
from fleet_memory.configedit.edits import (
    AgentLock,
    Append,
    ConfigFile,
    Default,
    Entry,
    FileEdit,
    NoteFile,
    OwnFile,
    SetKey,
)
from fleet_memory.core.common_protocol import COMMON_ANSWER, COMMON_FIELDS, COMMON_REFUSAL
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.dialect_parts import (
    Event,
    Failures,
    Fields,
    McpClient,
    Process,
    Replies,
    Tool,
    Verdict,
)
from fleet_memory.core.errors import Attention
from fleet_memory.core.frontmatter import FrontMatter
from fleet_memory.core.hook_events import HOOK_PARENT, HookEvent
from fleet_memory.core.instruction_files import InstructionFiles
from fleet_memory.core.memory import Content, Link, Memory, Scope, Subagent
from fleet_memory.core.paths import is_windows as is_windows_path
from fleet_memory.core.permissions import Access
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.files import link_or_copy
from fleet_memory.platform.home import full_path

__all__ = [
    "COMMON_ANSWER",
    "COMMON_DIALECT",
    "COMMON_FIELDS",
    "COMMON_REFUSAL",
    "HOOK_NAME",
    "HOOK_PARENT",
    "PLUGIN_DIALECT",
    "Access",
    "Agent",
    "AgentLock",
    "AgentModel",
    "Append",
    "Attention",
    "Changes",
    "Completion",
    "ConfigFile",
    "Content",
    "Default",
    "Dialect",
    "Entry",
    "Event",
    "Failures",
    "Fields",
    "FileEdit",
    "FrontMatter",
    "HookEvent",
    "HookTrust",
    "IndexFile",
    "InstructionFiles",
    "LaunchPlan",
    "LaunchRequest",
    "Link",
    "LiveSession",
    "Loaded",
    "Machine",
    "McpClient",
    "Memory",
    "ModelFailed",
    "Moment",
    "Note",
    "NoteFile",
    "NoteStore",
    "NoteText",
    "Notice",
    "Offline",
    "OutgoingNote",
    "OwnFile",
    "Place",
    "PluginAgent",
    "Printed",
    "Process",
    "Profile",
    "PushRaceLost",
    "Pushed",
    "Rejected",
    "Remote",
    "RemoteAddress",
    "Replies",
    "Scope",
    "SetKey",
    "Source",
    "Subagent",
    "TextModel",
    "Tool",
    "Verdict",
    "Versions",
    "Wiring",
    "find_checkout",
    "first_of",
    "full_path",
    "hookimpl",
    "is_windows_path",
    "link_or_copy",
    "plugin_script",
    "read_config",
    "read_text",
    "read_texts",
    "transcripts",
    "without_properties",
]
