"""Other machines: the user's remote, their teams, and the keys of devices and outside agents."""

import itertools
from collections.abc import Sequence
from urllib.parse import urlsplit

from fleet_memory.app import devices, sync, team_binding, teams
from fleet_memory.app.folders import Folders
from fleet_memory.app.projects import find_project
from fleet_memory.app.serving import grants_of
from fleet_memory.core.errors import FleetMemoryError, InvalidInput, NotFound, describe
from fleet_memory.core.permissions import Access
from fleet_memory.core.remote_urls import checked_url
from fleet_memory.core.shell_syntax import split_commands
from fleet_memory.core.text import counted
from fleet_memory.policy.grants import GrantKind
from fleet_memory.runtime import Runtime
from fleet_memory.sync.joining import Invitation
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.request import Request, Routes
from fleet_memory.web.presence import LOOPBACK_NAMES, PORT, served_at

routes = Routes()
_KEEP_THE_CODE = "It is encrypted. Keep a copy of its join code, since nothing else opens it."


@routes.page("/remotes")
def remotes(request: Request) -> Outcome:
    values = {
        "own": sync.personal_status(request.runtime),
        "teams": list(teams.teams_with_status(request.runtime)),
        "has_had_an_account": sync.has_had_an_account(request.runtime),
        "folders": Folders(request.runtime),
        "encrypted": {each["remote"] for each in sync.join_commands(request.runtime)},
    }
    return Render("remotes", values)


@routes.action("/sync")
def exchange(request: Request) -> Outcome:
    return request.start("Syncing", lambda runtime, _: _report(sync.sync_now(runtime)))


@routes.action("/remotes/join")
def join(request: Request) -> Outcome:
    given = _invitation(request)

    def work(runtime: Runtime, _: Progress) -> Redirect:
        sync.join_remote(runtime, given)
        return _report(sync.sync_now(runtime), _advice(runtime, given))

    return request.start("Joining the remote", work)


@routes.action("/remotes/leave")
def leave(request: Request) -> Outcome:
    sync.leave_remote(request.runtime)
    return request.back("Sync is off. The memories stay.")


@routes.action("/remotes/code")
def show_code(request: Request) -> Outcome:
    for each in sync.join_commands(request.runtime):
        if each["remote"] == request["remote"]:
            text = "Run this on the other device, or paste it as the address in its console."
            text += " Whoever has it can read the remote."
            return Redirect("/remotes", Flash(text, secret=each["command"]))
    raise NotFound("That remote is not encrypted.")


@routes.action("/teams/join")
def join_team(request: Request) -> Outcome:
    given, name = _invitation(request), request["team"].strip()

    def work(runtime: Runtime, _: Progress) -> Redirect:
        choices = (request["member"], bool(request["review"]) or None)
        team = teams.join_team(runtime, name, given, *choices)
        step = [] if team.projects else ["Next, bind each project that should see it."]
        return _report(sync.sync_now(runtime, team.id), [*_advice(runtime, given), *step])

    return request.start("Joining the team", work)


@routes.action("/teams/bind")
def bind_folder(request: Request) -> Outcome:
    """Bind a working copy, which is no project yet if nothing was ever saved there."""
    if (folder := Folders(request.runtime).path(request["folder"])) is None:
        raise InvalidInput("Choose the project.")
    project = find_project(request.runtime, str(folder), create=True)
    team_binding.set_team_project(request.runtime, request["team"], project, True)
    return request.back(f"{project.name} now sees the memories of the team {request['team']}.")


@routes.action("/teams/review")
def set_review(request: Request) -> Outcome:
    teams.set_team_review(request.runtime, request["team"], bool(request["review"]))
    fate = "wait for your yes" if request["review"] else "come in by themselves"
    return request.back(f"Teammates' changes now {fate}.")


@routes.action("/teams/auto-bind")
def set_auto_bind(request: Request) -> Outcome:
    team_binding.set_auto_bind(request.runtime, request["team"], bool(request["auto"]))
    which = "Each repository that it has memories for" if request["auto"] else "Only what you bind"
    return request.back(f"{which} now sees the team {request['team']}.")


@routes.page("/teams/leave")
def ask_to_leave_team(request: Request) -> Outcome:
    leaving = teams.preview_leaving(request.runtime, request["team"])
    return Render("leave_team", {"leaving": leaving})


@routes.action("/teams/leave")
def leave_team(request: Request) -> Outcome:
    name, keeps = request["team"], bool(request["keep"])

    def work(runtime: Runtime, _: Progress) -> Redirect:
        return Redirect("/remotes", teams.leave_team(runtime, name, keeps))

    return request.start("Leaving the team", work)


def _invitation(request: Request) -> Invitation:
    typed = {name: request[name].strip() for name in ("remote", "key", "code")}
    for command in [text for text in typed.values() if text.startswith("fleet-memory ")]:
        typed = {name: text for name, text in typed.items() if text != command}
        typed |= _options_of(command)
    try:
        url = checked_url(typed.get("remote", ""), request.runtime.machine.home)
    except FleetMemoryError as error:
        raise error.at("remote") from None
    key, code = typed.get("key", ""), typed.get("code", "")
    # An address that does not answer is more likely mistyped, and could not be encrypted now.
    given = Invitation(url, key, code, must_answer=True)
    return given._replace(refuses_plain=bool(request["encrypt"]), brings=bool(request["bring"]))


def _options_of(command: str) -> dict[str, str]:
    """Return the options of a command to join, as another device's console shows it."""
    pairs = (pair for each in split_commands(command) for pair in itertools.pairwise(each.words))
    return {option[2:]: value for option, value in pairs if option.startswith("--")}


def _advice(runtime: Runtime, given: Invitation) -> list[str]:
    if any(each["remote"] == given.url for each in sync.join_commands(runtime)):
        return [] if given.code else [_KEEP_THE_CODE]
    return [] if given.key else ["It is not encrypted, so its host can read what is sent."]


def _report(reports: Sequence[sync.RemoteReport], advice: Sequence[str] = ()) -> Redirect:
    sent, received = sum(r.sent for r in reports), sum(r.received for r in reports)
    failures = [describe(each.error) for each in reports if each.error]
    text = f"{sent:,} sent, {received:,} received."
    text = f"{counted(len(failures), 'remote')} failed. {text}" if failures else text
    notice = Flash(text, details=[*failures, *advice], has_failed=bool(failures))
    return Redirect("/remotes", notice)


@routes.page("/connections")
def connections(request: Request) -> Outcome:
    grants = grants_of(request.runtime)
    values = {
        "tokens": request.paged(grants.all(GrantKind.TOKEN, GrantKind.OAUTH), "tokens"),
        "devices": request.paged(grants.all(GrantKind.DEVICE), "devices"),
        "access": request.runtime.settings.outside_access,
        "address": _address(request),
        "serve_command": _serve_command(_address(request)),
        "is_on_demand": request.console.is_on_demand,
    }
    return Render("connections", values)


@routes.action("/tokens")
def create_token(request: Request) -> Outcome:
    if request["access"] not in (Access.READ, Access.WRITE):
        raise InvalidInput("Choose what the token may do.").at("access")
    name, access = request["name"].strip(), Access(request["access"])
    conversations, trusted = bool(request["conversations"]), bool(request["trusted"])
    grant, token = grants_of(request.runtime).create_token(name, access, conversations, trusted)
    text = f"The token of {grant.name}. Copy it now: it is not shown again."
    return Redirect("/connections", Flash(text, secret=token))


@routes.action("/grants/{id}/revoke")
def revoke(request: Request) -> Outcome:
    grants = grants_of(request.runtime)
    grants.revoke(grant := grants.named(request["id"], *GrantKind))
    return request.back(f"{grant.name} can no longer connect.")


@routes.action("/devices")
def add_device(request: Request) -> Outcome:
    name, address = request["name"].strip(), _address(request)

    def work(runtime: Runtime, _: Progress) -> Redirect:
        return _invite(runtime, name, devices.add_device(runtime, name), address)

    return request.start("Preparing the hub", work)


@routes.action("/devices/{id}/replace")
def replace_key(request: Request) -> Outcome:
    name = grants_of(request.runtime).named(request["id"], GrantKind.DEVICE).name
    key = devices.replace_key(request.runtime, name)
    return _invite(request.runtime, name, key, _address(request))


@routes.action("/devices/{id}/originals")
def originals(request: Request) -> Outcome:
    name = grants_of(request.runtime).named(request["id"], GrantKind.DEVICE).name
    if request["allowed"]:
        devices.allow_originals(request.runtime, name)
        return request.back(f"{name} may read the conversations that wrote memories.")
    devices.withdraw_originals(request.runtime, name)
    return request.back(f"{name} may no longer read conversations here.")


def _address(request: Request) -> str:
    """Return the URL to give to other machines."""
    return served_at(request.runtime) if request.console.is_on_demand else request.console.site.url


def _serve_command(address: str) -> str:
    parts = urlsplit(address)
    is_usual = parts.hostname not in LOOPBACK_NAMES or parts.port == PORT
    return "fleet-memory serve" if is_usual else f"fleet-memory serve --port {parts.port}"


def _invite(runtime: Runtime, name: str, key: str, address: str) -> Redirect:
    serve, (_, command) = _serve_command(address), devices.invitation(runtime, name, key, address)
    text = f"With `{serve}` running here, run this on {name}. It is not shown again."
    return Redirect("/connections", Flash(text, secret=command))
