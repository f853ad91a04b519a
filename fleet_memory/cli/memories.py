"""Saving, reading and listing memories."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated

import typer
from typer import Argument, Option

from fleet_memory.app.limiting import Limits
from fleet_memory.app.memories import memories_here, memories_to_write, pin_outcome
from fleet_memory.app.saving import Draft, Saved
from fleet_memory.cli.invocation import Commands, Invocation, command, read_input
from fleet_memory.cli.options import Name, ScopeOption, Tag, TeamOption, TeamWide, Thread
from fleet_memory.core import clock
from fleet_memory.core.limits import FILE_BYTES
from fleet_memory.core.memory import UNCHECKED, Memory, Scope
from fleet_memory.core.patch import Edit
from fleet_memory.core.quotation import abridged
from fleet_memory.core.records import Filters, State
from fleet_memory.core.words import is_a_sentence

app = Commands()

Until = Annotated[
    str | None,
    Option(metavar="TIME", help="When it expires: 7d, friday, a date or a time. `any` for never."),
]
Branch = Annotated[
    str | None, Option(metavar="NAME", help="The only branch it holds on, `current`, or `any`.")
]
Folder = Annotated[
    str | None, Option(metavar="PATH", help="The only folder it holds in, or `any`.")
]


@command(app, "save", example='"Deploy to staging before production."')
def save(
    call: Invocation,
    name: Annotated[str, Argument(help="A sentence in quotes, or a short name.")],
    description: Annotated[str | None, Option(help="One line, shown in the index.")] = None,
    body: Annotated[str | None, Option(help="The text; - reads it from stdin.")] = None,
    scope: Annotated[
        Scope | None, Option(case_sensitive=False, help="For a new memory; default project.")
    ] = None,
    kind: Annotated[
        str | None, Option("--type", help="user, feedback, project, reference or any word.")
    ] = None,
    revision: Annotated[int | None, Option(help="The revision that this replaces.")] = None,
    cue: Annotated[list[str] | None, Option(help="A phrase for when it will matter.")] = None,
    trigger: Annotated[
        list[str] | None, Option(help="A path or command at which an agent is given it.")
    ] = None,
    supersedes: Annotated[
        str, Option(metavar="NAME", help="An outdated memory that it replaces.")
    ] = "",
    until: Until = None,
    branch: Branch = None,
    folder: Folder = None,
    team: TeamOption = "",
    team_wide: TeamWide = False,
    thread: Thread = "",
) -> None:
    """Save a memory. One sentence is enough, and its first words become its name.

    To choose the name, give that with --description and --body. To replace a memory, also give the
    --revision that you have seen.
    """
    from fleet_memory.app.recall import save_with_hint

    is_alone = (description, body, revision) == (None, None, None)
    if None in (description, body) and not (is_alone and is_a_sentence(name)):
        raise typer.BadParameter("Give a sentence alone, or a name with --description and --body.")
    text = read_input(FILE_BYTES).removesuffix("\n") if body == "-" else body
    with call.runtime(scan=False) as runtime:
        if description is None or text is None:
            memories = memories_here(runtime, thread)
            # These would change a memory that says it already, which may be every project's.
            own = Scope.PROJECT if kind or cue or trigger or until or branch or folder else None
            own = Scope.TEAM if team else own
            draft = memories.draft_of(name, Scope.TEAM if team_wide else scope or own, team)
        else:
            draft = Draft(name, description, text, scope, revision=revision)
        draft = draft._replace(type=kind, cues=cue, triggers=trigger)
        draft = draft._replace(supersedes=supersedes, team_wide=team_wide, team=team)
        limits = Limits(draft.limits.until if until is None else until, branch, folder)
        draft = draft._replace(limits=limits)
        saved, alike = save_with_hint(runtime, draft, thread)
        note = memories_here(runtime).team_note(saved.memory)
    report_saved(call, saved, alike, note)


@command(app, "show", example="deploys")
def show(
    call: Invocation,
    name: Name,
    scope: ScopeOption = None,
    thread: Thread = "",
    original: Annotated[bool, Option("--original", help="The conversation it came from.")] = False,
) -> None:
    """Print one memory."""
    with call.runtime(create=False, scan=False) as runtime:
        memory = memories_here(runtime, thread).read(name, scope)
        if original:
            from fleet_memory.cli.conversations import show_original

            show_original(call, runtime, memory)
            return
        linked = memories_here(runtime, thread).links(memory)
        where = _where(memory, memories_here(runtime).team_names())
    facts = [where, f"type {memory.type}", f"revision {memory.revision}", f"id {memory.id}"]
    checked = f"({memory.author.check})" if memory.author.check else ""
    lines = [
        memory.name + (" (pinned)" if memory.pinned else ""),
        f"  {', '.join(facts)}",
        f"  changed {clock.age(memory.updated)} by {memory.author.credit} {checked}".rstrip(),
        *([f"  from {memory.origin}"] if memory.origin else []),
        *([f"  in conversation {memory.author.session}"] if memory.author.session else []),
        *([f"  only for {', '.join(memory.agents)}"] if memory.agents else []),
        *(["  disputed: a change to it waits in `fleet-memory review`"] if memory.disputed else []),
        *(
            [f"  its description is older than its body, so agents get: {memory.gist}"]
            if memory.gist
            else []
        ),
        *([f"  superseded by {memory.successor}"] if memory.successor else []),
        *(f"  suspect: {doubt.detail}" for doubt in memory.suspect),
    ]
    lines += [f"  {memory.validity.statement}"] if any(memory.validity) else []
    lines += (f"  {line}" for line in memory.properties.splitlines())
    lines += (f"  {each.arrow}" for each in linked)
    around = [
        {"relation": each.relation, "name": each.memory.name, "id": each.memory.id}
        | {"direction": "out" if each.outgoing else "in"}
        for each in linked
    ]
    lines += ["", memory.description, "", memory.body]
    call.result(memory.to_json() | {"neighbours": around}, lines)


@command(app, "list", example="--all")
def list_(
    call: Invocation,
    everything: Annotated[bool, Option("--all", help="Every project and thread.")] = False,
    trash: Annotated[bool, Option("--trash", help="Forgotten memories instead.")] = False,
    tag: Tag = None,
    scope: ScopeOption = None,
    thread: Thread = "",
) -> None:
    """List this project's memories and the user's, pinned first."""
    from fleet_memory.app.review import store_problems

    with call.runtime(create=False) as runtime:
        state = State.TRASHED if trash else State.LIVE
        found = memories_here(runtime, thread).view.memories(scope, state, everything)
        call.warn(*(item.message for item in store_problems(runtime)))
        teams = memories_here(runtime).team_names()
    found = list(filter(Filters.parse(None, None, None, None, tag).admit, found))
    none_here = "No memories here. `list --all` shows every project."
    empty = "The trash is empty." if trash else none_here
    call.result([memory.to_json() for memory in found], _rows(found, teams) if found else [empty])


@command(app, "patch", example="deploys --link staging --relation depends_on")
def patch(
    call: Invocation,
    name: Name,
    add_fact: Annotated[list[str] | None, Option(help="Add a bullet line.")] = None,
    remove_fact: Annotated[list[str] | None, Option(help="Remove a bullet line.")] = None,
    link: Annotated[list[str] | None, Option(metavar="NAME", help="Link to it.")] = None,
    unlink: Annotated[list[str] | None, Option(metavar="NAME", help="Drop that link.")] = None,
    relation: Annotated[str, Option(help="The links' type, such as depends_on.")] = "",
    until: Until = None,
    branch: Branch = None,
    folder: Folder = None,
    scope: ScopeOption = None,
    thread: Thread = "",
) -> None:
    """Add or remove single facts and links, or set where and until when a memory holds."""
    edits = [Edit(remove_fact=fact) for fact in remove_fact or ()]
    edits += [Edit(add_fact=fact) for fact in add_fact or ()]
    edits += [Edit(unlink=target, relation=relation) for target in unlink or ()]
    edits += [Edit(link=target, relation=relation) for target in link or ()]
    limits = Limits(until, branch, folder)
    if not (edits or limits.are_given):
        flags = "--add-fact, --remove-fact, --link, --unlink, --until, --branch or --folder"
        raise typer.BadParameter(f"Give {flags}.")
    with call.runtime() as runtime:
        memories = memories_to_write(runtime, thread)
        report_saved(call, memories.patch(name, edits, scope, limits=limits))


@command(app, "edit", example="deploys")
def edit(call: Invocation, name: Name, scope: ScopeOption = None, thread: Thread = "") -> None:
    """Edit a memory in $VISUAL or $EDITOR."""
    with call.runtime(create=False) as runtime:
        from fleet_memory.cli.editor import edit_in_editor

        memories = memories_to_write(runtime, thread)
        report_saved(call, edit_in_editor(memories, memories.to_change(name, scope)))


@command(app, "pin", example="deploys")
def pin(call: Invocation, name: Name, scope: ScopeOption = None, thread: Thread = "") -> None:
    """Put a memory first in every session's index."""
    with call.runtime() as runtime:
        memory = memories_here(runtime, thread).pin(name, True, scope)
    call.result(memory.to_json(), [pin_outcome(memory)])


@command(app, "unpin", example="deploys")
def unpin(call: Invocation, name: Name, scope: ScopeOption = None, thread: Thread = "") -> None:
    """Take a memory's pin away."""
    with call.runtime() as runtime:
        memory = memories_here(runtime, thread).pin(name, False, scope)
    call.result(memory.to_json(), [f"Unpinned {memory.name}."])


@command(app, "limit", example="salaries lcpp")
def limit(
    call: Invocation,
    name: Name,
    agents: Annotated[list[str] | None, Argument(help="Agents, or identities of launches.")] = None,
    everyone: Annotated[bool, Option("--everyone", help="Take the limit away.")] = False,
    scope: ScopeOption = None,
    thread: Thread = "",
) -> None:
    """Let only some agents see a memory."""
    if everyone == bool(agents):
        raise typer.BadParameter("Name the agents, or give --everyone.")
    with call.runtime() as runtime:
        from fleet_memory.app.agent_names import resolve_agents, unknown_agent

        resolved, unknown = resolve_agents(runtime, agents or ())
        for each in unknown:
            call.confirm_identity(unknown_agent(runtime, each))
        memory = memories_here(runtime, thread).limit(name, resolved, scope)
    seen_by = ", ".join(memory.agents) or "every agent"
    call.result(memory.to_json(), [f"{memory.name} is seen by {seen_by}."])


def report_saved(
    call: Invocation, saved: Saved, alike: Sequence[Memory] = (), note: str = ""
) -> None:
    memory, verb = saved.memory, saved.outcome.capitalize()
    line = f"{verb} {memory.name} ({memory.where}, revision {memory.revision})."
    line = f"{line} {memory.validity.statement}".rstrip() + note
    names = [other.name for other in alike]
    hint = [f"It closely resembles {' and '.join(names)}."] if names else []
    if saved.ended:
        from fleet_memory.app.guards import ended_guards

        call.warn(*ended_guards(saved))
    call.result(memory.to_json() | {"outcome": saved.outcome, "resembles": names}, [line, *hint])


def _where(memory: Memory, teams: Mapping[str, str]) -> str:
    return f"team {name}" if (name := teams.get(memory.scope_ref.team)) else memory.where


def _rows(memories: Iterable[Memory], teams: Mapping[str, str]) -> Iterator[str]:
    for memory in memories:
        facts = [_where(memory, teams), clock.age(memory.updated), *["pinned"] * memory.pinned]
        facts += ["suspect"] if memory.suspect else []
        facts += filter(None, [memory.provenance])
        facts += [f"superseded by {memory.successor}"] if memory.successor else []
        facts += [UNCHECKED] if memory.author.check == UNCHECKED else []
        heading = f"{memory.name}  ({', '.join(facts)}) {memory.validity.statement}".rstrip()
        yield f"{heading}\n    {abridged(memory.description, 160)}"
