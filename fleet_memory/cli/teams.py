from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from fleet_memory.app import teams as membership
from fleet_memory.app.sync import sync_now
from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.cli.sync import Code, Encrypt, Key, invitation, report_sync, telling_of_a_new_code
from fleet_memory.core.remote_urls import checked_url
from fleet_memory.runtime import Runtime

app = typer.Typer(rich_markup_mode=None)
teams = group(app, "teams", "Share memories with other people.", "bind platform")

Name = Annotated[str, typer.Argument(help="The team's name on this device.")]


@command(teams, "list")
def list_teams(call: Invocation) -> None:
    """List the teams, with the projects and agents that see each.

    Example: fleet-memory teams
    """
    with call.runtime(create=False) as runtime:
        _show(call, runtime)


@command(teams, "join")
def join(
    call: Invocation,
    name: Name,
    remote: Annotated[
        str, typer.Option(metavar="URL", help="The team's git remote, or its server.")
    ],
    key: Key = "",
    encrypt: Encrypt = False,
    code: Code = "",
    member: Annotated[str, typer.Option("--as", help="The name that teammates see.")] = "",
    review: Annotated[
        bool | None, typer.Option(help="Hold teammates' changes for your review.")
    ] = None,
    bring: Annotated[
        bool,
        typer.Option("--bring", help="Send it what this team had on another remote or key."),
    ] = False,
) -> None:
    """Join a team, or change how you take part. No project sees it until it is bound.

    Example: fleet-memory teams join platform --remote git@example.com:acme/memory.git --as Dev1
    """
    given = invitation(call, checked_url(remote, Path.cwd()), key, code, encrypt, bring)
    with call.runtime() as runtime:
        with telling_of_a_new_code(call, runtime, given):
            team = membership.join_team(runtime, name, given, member, review)
        report_sync(call, runtime, sync_now(runtime, team.id))
    if not team.projects:
        call.say(f"Next, in each project that should see it: `fleet-memory teams bind {name}`.")


@command(teams, "bind")
def bind(
    call: Invocation,
    name: Name,
    agents: Annotated[
        list[str] | None, typer.Option("--agent", help="Only this agent sees the team; or all.")
    ] = None,
) -> None:
    """Let this project see a team's memories, and save to them with scope team.

    Example: fleet-memory teams bind platform --agent claude
    """
    agents = [
        each if each == "all" else call.plugins.agent(call.plugins.canonical(each)).name
        for each in agents or ()
    ]
    with call.runtime(create=False) as runtime:
        only = [] if "all" in (agents or ()) else agents or None
        membership.bind_team(runtime, name, only)
        _show(call, runtime)


@command(teams, "unbind")
def unbind(call: Invocation, name: Name) -> None:
    """Hide a team's memories from this project.

    Example: fleet-memory teams unbind platform
    """
    with call.runtime(create=False) as runtime:
        membership.unbind_team(runtime, name)
        _show(call, runtime)


@command(teams, "leave")
def leave(
    call: Invocation,
    name: Name,
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep what was not sent as your own, not in your trash.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Leave a team, and remove its memories from this device.

    Example: fleet-memory teams leave platform --keep
    """
    with call.runtime(create=False, resume=not dry_run) as runtime:
        leaving = membership.preview_leaving(runtime, name)
        unsent = [each.name for each in leaving.unsent.memories]
        if dry_run:
            call.say(*leaving.lines, "Nothing was changed.")
        else:
            if leaving.memories or leaving.unsent.forgotten:
                hint = ["--keep keeps those as your own."] * bool(unsent and not keep)
                call.confirm_loss(" ".join(leaving.lines + hint), "Leave the team?")
            if unsent and call.can_ask and not keep:
                keep = typer.confirm("Keep what was not sent as your own?", default=True, err=True)
            call.say(membership.leave_team(runtime, name, keep))
        call.result({"teams": _listing(runtime)[0], "unsent": unsent})


def _show(call: Invocation, runtime: Runtime) -> None:
    listing, lines = _listing(runtime)
    call.result({"teams": listing}, lines or ["No teams. `fleet-memory teams join` joins one."])


def _listing(runtime: Runtime) -> tuple[list[dict[str, Any]], list[str]]:
    listing, lines = [], []
    for team, projects, status in membership.teams_with_status(runtime):
        listing.append(team._asdict() | {"projects": projects} | status.to_json())
        seen_by = (
            f"{', '.join(team.agents) or 'every agent'} in {', '.join(projects) or 'no project'}"
        )
        review = "; changes need review" if team.needs_review else ""
        about = f"You are {team.member}. Seen by {seen_by}{review}."
        lines += [status.line, f"  {about if status.remote else 'You are no longer in it.'}"]
        lines += (f"  {each.message}" for each in status.attention() if each.kind == "proposal")
    return listing, lines
