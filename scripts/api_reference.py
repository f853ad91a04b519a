"""The manual's page on the library, from its signatures and docstrings."""

import ast
import inspect
import itertools
import os
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

import fleet_memory
from fleet_memory import AgentSession, FleetMemory, FleetMemoryError
from fleet_memory.library.base import Group

# What a program may rely on in the values that it gets. Their other attributes may change.
RECORDS = {
    "app.status.Status": "phase attention memories projects agents search starts sync teams review",
    "app.status.AgentStatus": "agent title phase standalone access allowed deny",
    "core.errors.Attention": "kind message",
    "switch.session_starts.SessionStart": "project agent tokens left_out remedy",
    "app.launch.Launch": "session program args env system_prompt limits has_memory access",
    "core.records.Session": "id agent launch identity parent folder started ended",
    "core.memory.Memory": "id name description body type scope project pinned tags revision "
    "created updated author",
    "core.memory.Author": "agent session branch",
    "core.memory.Content": "name description body",
    "recall.search.Results": "memories complete",
    "recall.pack.Pack": "text",
    "library.client.ImportedNote": "name status path detail",
    "library.sessions.Reply": "context notice refusal",
    "library.sessions.MemoryTool": "name description schema function",
    "library.setup.Setting": "key value default help choices tuning",
    "library.setup.SwitchPreview": "agents attention remarks starts",
    "switch.preview.AgentPreview": "agent title plan edited_files",
    "library.upkeep.TransferPreview": "plan",
    "transfer.plan.Plan": "items counts attention",
    "transfer.plan.Item": "name status path detail",
    "adapters.notes.records.NoteStore": "folder label",
    "app.doctor.Finding": "agent message fix is_fault",
    "app.review_kinds.ReviewItem": "kind id title summary names notes text diffs choices",
    "policy.approval.PendingProposal": "id title reason steps is_outdated source_names",
    "policy.approval.ProposalStep": "action name where diff",
    "app.conflicts.Conflict": "id name where cause source sides diff",
    "app.guards.Guard": "memory patterns",
    "library.upkeep.LintReport": "findings attention",
    "upkeep.lint.LintFinding": "memory kind detail",
    "sync.status.SyncStatus": "state remote team waiting error last_sync",
    "app.sync.RemoteReport": "status sent received error",
    "app.projects.ProjectSummary": "id name memories working_copies excluded",
    "core.archive_records.Conversation": "id agent title started updated",
    "recall.history.Page": "conversation entries earlier",
    "core.archive_records.ConversationEntry": "role text",
    "recall.passages.Passage": "source key title text question answer",
    "core.archive_records.DocumentSource": "name kind location synced error",
    "documents.refresh.Synced": "name status detail",
    "policy.grants.Grant": "name access conversations trusted created last_used",
    "app.events.Event": "cursor kind action subject scope project session at",
    "app.events.ChangeEvent": "cursor memory_id name action revision at author scope project "
    "session",
}

_USUAL = ("project: Folder | None=None", "scope: str | None=None", "thread: str=''")
USUAL_ARGUMENTS = ", ".join(f"`{each}`" for each in _USUAL)


def groups() -> dict[str, type]:
    fleet = FleetMemory(os.devnull, {"HOME": os.devnull})
    return {name: type(each) for name, each in vars(fleet).items() if isinstance(each, Group)}


def records() -> dict[type, list[str]]:
    paths = ((f"fleet_memory.{path}".rpartition("."), names) for path, names in RECORDS.items())
    return {getattr(sys.modules[module], name): names.split() for (module, _, name), names in paths}


def sections() -> Iterator[str]:
    yield from ("## FleetMemory", inspect.getdoc(FleetMemory) or "", *_calls("fleet", FleetMemory))
    for name, kind in groups().items():
        yield from (f"## fleet.{name}", inspect.getdoc(kind) or "", *_calls(f"fleet.{name}", kind))
    yield from ("## AgentSession", inspect.getdoc(AgentSession) or "")
    fields = dict(_members(AgentSession))
    yield "\n".join(f"- {fields[name]}" for name in (*AgentSession.__annotations__, "aio"))
    calls = _calls("session", AgentSession)
    yield from (each for each in calls if re.match(r"`session\.(?!_|aio)", each))
    yield from ("## Errors", "Import them from `fleet_memory`. Each is a `FleetMemoryError`.")
    public = (getattr(fleet_memory, name) for name in fleet_memory.__all__)
    errors = (each for each in public if issubclass(each, FleetMemoryError))
    yield "\n".join(f"- `{each.__name__}`: {_doc(_node(each))}" for each in errors)
    yield from ("## Values", "A time is in seconds since 1970.")
    for kind, names in records().items():
        members = {name: line for base in kind.__mro__[::-1] for name, line in _members(base)}
        yield from filter(None, (f"### {kind.__name__}", _doc(_node(kind))))
        yield bullets(members[name] for name in names)


def bullets(members: Iterable[str]) -> str:
    """Give each explained member a bullet. Neighbours that need no explanation share one."""
    runs = itertools.groupby(members, key=lambda line: re.fullmatch("`[^`]*`", line) is not None)
    return "\n".join("- " + (", " if is_bare else "\n- ").join(run) for is_bare, run in runs)


def _node(kind: type) -> ast.ClassDef:
    (node,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
    assert isinstance(node, ast.ClassDef)
    return node


def _doc(node: Any) -> str:
    return " ".join((ast.get_docstring(node) or "").split())


def _calls(prefix: str, kind: type) -> Iterator[str]:
    for node in _node(kind).body:
        if isinstance(node, ast.FunctionDef) and not re.match("_[a-z]", node.name):
            given = re.sub("^self(, )?", "", ast.unparse(node.args))
            for each in _USUAL:
                given = given.replace(each, each.partition(":")[0])
            call = f"{prefix}.{node.name}({given}) -> {ast.unparse(node.returns or node)}"
            call = f"{kind.__name__}({given})" if node.name == "__init__" else call
            yield f"`{call}`\\\n{_doc(node)}"


def _members(kind: type) -> Iterator[tuple[str, str]]:
    body = _node(kind).body if kind.__module__.startswith("fleet_memory") else []
    for node, following in zip(body, [*body[1:], None], strict=False):
        if isinstance(node, ast.AnnAssign):
            about = ast.literal_eval(following.value) if isinstance(following, ast.Expr) else ""
            name, shape = ast.unparse(node.target), f": {ast.unparse(node.annotation)}"
        elif isinstance(node, ast.FunctionDef) and node.returns:
            name, about = node.name, _doc(node)
            shape = (": " if node.decorator_list else "() -> ") + ast.unparse(node.returns)
        else:
            continue
        yield name, " ".join([f"`{name}{shape}`", *about.split()])
