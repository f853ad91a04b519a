import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import typer
from typer import Option

from fleet_memory.app import switch
from fleet_memory.app.consent import checked_model
from fleet_memory.app.lifecycle import wake_worker_if_needed
from fleet_memory.app.status import current_status, overall_phase
from fleet_memory.app.switch import SwitchRequest
from fleet_memory.cli import output
from fleet_memory.cli.invocation import Commands, DryRun, Invocation, command
from fleet_memory.cli.learn import offer_history
from fleet_memory.cli.options import AddOnly, Agents, UserMemories
from fleet_memory.platform.home import user_home
from fleet_memory.platform.worker import stop_worker
from fleet_memory.runtime import Runtime
from fleet_memory.switch.preview import Preview
from fleet_memory.switch.profiles import Phase
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.web.presence import stop_on_demand_server

app = Commands()
_OF_THE_WORKER = ("model", "model_paused", "download", "documents", "conversations", "backups")

NoWait = Annotated[bool, Option("--no-wait", help="Return at once; the worker transfers.")]
Standalone = Annotated[
    bool, Option("--standalone", help="Edit no config: for `run --standalone` only.")
]
Everything = Annotated[bool, Option("--all", help="List all that needs you.")]
Learn = Annotated[str, Option(metavar="AGENT", help="Then run `learn --all --model AGENT`.")]
ShareRules = Annotated[
    bool | None,
    Option(
        "--share-rules/--no-share-rules",
        help="Give your user-level and git-ignored instruction files to the other agents too.",
    ),
]
Diff = Annotated[bool, Option("--diff", help="Show every edit and item in the preview.")]
Force = Annotated[bool, Option("--force", help="Restore the configs even if the write-back fails.")]


@command(app, "on", example="--dry-run")
def on(
    call: Invocation,
    agents: Agents = None,
    standalone: Standalone = False,
    no_wait: NoWait = False,
    diff: Diff = False,
    learn: Learn = "",
    share_rules: ShareRules = None,
    dry_run: DryRun = False,
) -> None:
    """Import the agents' notes, turn their own memory off and hook ours in."""
    wanted = SwitchRequest("on", list(map(call.plugins.canonical, agents or ())), standalone)
    wanted = wanted._replace(share_rules=share_rules)
    if learn and no_wait:
        raise typer.BadParameter("--learn has to wait. Leave out --no-wait.")
    preview = Preview()
    if dry_run or not (no_wait and call.yes):
        with call.runtime(create=False, resume=False) as runtime:
            learn = learn and checked_model(runtime, learn, dry_run)
            preview = _confirm(call, runtime, wanted, dry_run, diff)
    question = preview.sharing_question if share_rules is None and call.is_interactive else ""
    if question and typer.confirm(question, err=True):
        wanted, preview = wanted._replace(share_rules=True), replace(preview, rules=[])
    with call.runtime(resume=False) as runtime:
        closing = "Only new sessions are affected: restart running ones."
        result = _carry_out(call, runtime, wanted, preview, closing, no_wait)
        learned = None if no_wait else offer_history(call, runtime, learn)
    call.result(result | ({"learned": learned.to_json()} if learned else {}))
    if learned and not learned.is_complete:
        raise typer.Exit(1)


@command(app, "off", example="--user-memories")
def off(
    call: Invocation,
    agents: Agents = None,
    add_only: AddOnly = False,
    user_memories: UserMemories = False,
    force: Force = False,
    no_wait: NoWait = False,
    dry_run: DryRun = False,
) -> None:
    """Write memories back as the agents' own notes, and restore their configs."""
    agents = list(map(call.plugins.canonical, agents or ()))
    wanted = SwitchRequest("off", agents, False, ExportOptions(add_only, user_memories), force)
    with call.runtime(create=False, resume=False) as runtime:
        preview = Preview()
        if dry_run or not (no_wait and call.yes):
            preview, wanted = _confirm_off(call, runtime, wanted, dry_run)
        needs_home = switch.has_work_to_switch_off(runtime, agents)
    with call.runtime(create=needs_home, resume=False) as runtime:
        closing = "New sessions use the agents' own memory."
        call.result(_carry_out(call, runtime, wanted, preview, closing, no_wait))


@command(app, "uninstall")
def uninstall(
    call: Invocation,
    user_memories: UserMemories = False,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Switch off and stop our processes. The memories are kept."""
    wanted = SwitchRequest("off", (), False, ExportOptions(user_memories=user_memories), force)
    with call.runtime(create=False, resume=False) as runtime:
        preview, wanted = _confirm_off(call, runtime, wanted, dry_run)
    with call.runtime(create=bool(preview.agents), resume=False) as runtime:
        closing = f"Your memories stay in {runtime.home.root}. The package can now be removed."
        try:
            call.result(_carry_out(call, runtime, wanted, preview, closing, final=True))
        finally:
            stop_on_demand_server(call.home)
            stop_worker(call.home)


@command(app, "retry")
def retry(call: Invocation) -> None:
    """Try a failed `on` or `off` again now."""
    with call.runtime(create=False, resume=False) as runtime:
        call.result(_carry_out(call, runtime, SwitchRequest("retry"), Preview(), ""))


@command(app, "status")
def status(call: Invocation, everything: Everything = False) -> None:
    """Show where the switch stands and what needs attention."""
    with call.runtime(create=False) as runtime:
        found = current_status(runtime)
    call.result(found.to_json(), output.status_lines(found, everything))


def _confirm(
    call: Invocation, runtime: Runtime, wanted: SwitchRequest, dry_run: bool, diff: bool = True
) -> Preview:
    """Show the preview and ask, and again if it has changed meanwhile. A dry run exits here."""
    is_on, preview = wanted.goal == "on", switch.preview_switch(runtime, wanted)
    is_hopeless = is_on and bool(preview.agents) and all(each.blocked for each in preview.agents)

    def lines() -> Iterator[str]:
        return output.preview_lines(preview, is_on, user_home(os.environ), diff)

    if dry_run or is_hopeless:
        result = {
            "phase": overall_phase(runtime),
            "attention": [item._asdict() for item in runtime.attention + preview.attention],
            "preview": [agent.to_json() for agent in preview.agents],
            "session_starts": [start.to_json() for start in preview.starts],
            "shared_rules": [gain.to_json() for gain in preview.rules],
            "remarks": preview.remarks,
        }
        call.result(result, [*lines(), "Nothing was changed."])
        raise typer.Exit(1 if is_hopeless else 0)
    while True:
        if not (call.yes and call.as_json):
            call.say(*lines())
        call.confirm(f"Switch fleet-memory {wanted.goal}?")
        if not call.can_ask or preview.covers(newer := switch.preview_switch(runtime, wanted)):
            return preview
        call.say(f"The {'notes or configs' if is_on else 'memories'} have changed meanwhile.")
        preview = newer


def _confirm_off(
    call: Invocation, runtime: Runtime, wanted: SwitchRequest, dry_run: bool
) -> tuple[Preview, SwitchRequest]:
    preview = _confirm(call, runtime, wanted, dry_run)
    offer = "Write your user-scope memories there too?"
    if call.can_ask and preview.offers_user_file and typer.confirm(offer, err=True):
        wanted = wanted._replace(options=replace(wanted.options, user_memories=True))
        preview = switch.preview_switch(runtime, wanted)
    return preview, wanted


def _carry_out(
    call: Invocation,
    runtime: Runtime,
    wanted: SwitchRequest,
    preview: Preview,
    closing: str,
    no_wait: bool = False,
    final: bool = False,
) -> dict[str, Any]:
    """Run the pending switch work, say how it went and return that as JSON. Exit if it failed.

    With `final`, the worker is not woken, so unfinished work counts as a failure.
    """
    if no_wait:
        switch.flip_switch(runtime, wanted, wait=False)
        pending = [item._asdict() for item in preview.attention]
        line = f"The worker takes over; `fleet-memory status` shows how far. {closing}"
        call.say(*[line] * (not call.as_json))
        return {"phase": overall_phase(runtime), "attention": pending}
    with call.progress() as report:
        done = switch.flip_switch(runtime, wanted, report=report, wakes=False)
    goal = {"on": Phase.ON, "off": None if wanted.agents else Phase.OFF}.get(wanted.goal)
    if goal is Phase.ON and sys.stderr.isatty():
        # Here for its progress bar; else the worker does it.
        switch.download_embedding_model(runtime)
    if not final:
        wake_worker_if_needed(runtime)
    found, failed = current_status(runtime), done.has_failed or (final and done.is_unfinished)
    if goal and found.phase is not goal:
        overtaken = found.phase in (Phase.ON, Phase.OFF)
        closing = "A later command flipped the switch again." if overtaken else ""
    # What the transfers really left replaces what the preview expected them to.
    left = [item for plan in done.transfers for item in plan.left_for_user()]
    expected = [item for a in preview.agents if a.plan for item in a.plan.left_for_user()]
    told = [item for item in preview.attention if item not in expected or not done.transfers]
    told = [item for item in told if item.kind != "download"]
    attention = list(dict.fromkeys([*found.attention, *left, *told]))
    seen = set(preview.attention)
    if final:  # what waits for our processes is no longer anyone's concern
        seen |= {item for item in attention if item.kind in _OF_THE_WORKER}
    lines = [*output.attention_lines([item for item in attention if item not in seen])]
    brief = replace(
        found,
        attention=[],
        has_history_to_learn=False,
        starts=[] if preview.starts else found.starts,
        rules=[] if preview.rules else found.rules,
    )
    status = list(output.status_lines(brief, False))
    lines += [*(status[:1] if final else status), "" if failed else closing]
    result = replace(found, attention=attention).to_json()
    result["preview"] = [agent.to_json() for agent in preview.agents]
    call.say(*filter(None, [] if call.as_json else lines))
    if failed:
        call.result(result)
        raise typer.Exit(1)
    return result
