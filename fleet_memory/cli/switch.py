"""`on`, `off`, `retry` and `status`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import typer

from fleet_memory.app.lifecycle import wake_worker_if_needed
from fleet_memory.app.settings import answer_summary_offer, summary_offer
from fleet_memory.app.status import current_status, overall_phase
from fleet_memory.app.switch import SwitchRequest, download_embedding_model, flip_switch
from fleet_memory.cli import output
from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.cli.options import AddOnly, Agents, UserMemories
from fleet_memory.core.attention import Attention
from fleet_memory.platform.home import user_home
from fleet_memory.platform.worker import stop_worker
from fleet_memory.runtime import Runtime
from fleet_memory.switch.preview import Preview, preview_off, preview_on, states_to_switch_off
from fleet_memory.switch.profiles import Phase
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.web.presence import stop_on_demand_server

app = typer.Typer(rich_markup_mode=None)


NoWait = Annotated[bool, typer.Option("--no-wait", help="Return at once; the worker transfers.")]
Diff = Annotated[bool, typer.Option("--diff", help="Show every edit and item in the preview.")]
Force = Annotated[
    bool, typer.Option("--force", help="Restore the configs even if the write-back fails.")
]


@command(app, "on")
def on(
    call: Invocation,
    agents: Agents = None,
    standalone: Annotated[
        bool, typer.Option("--standalone", help="Edit no config: for `run --standalone` only.")
    ] = False,
    no_wait: NoWait = False,
    diff: Diff = False,
    dry_run: DryRun = False,
) -> None:
    """Import the agents' notes, turn their own memory off and hook ours in.

    Example: fleet-memory on --dry-run
    """
    agents = list(map(call.plugins.canonical, agents or ()))
    preview = Preview()
    if dry_run or not (no_wait and call.yes):
        with call.runtime(create=False, resume=False) as runtime:
            preview = preview_on(runtime, agents, standalone)
            hopeless = bool(preview.agents) and all(agent.blocked for agent in preview.agents)
            if dry_run or hopeless:
                _stop_at_preview(call, runtime, preview, True, diff)
                raise typer.Exit(1 if hopeless else 0)
            _ask(call, preview, True, diff)
            while call.can_ask and not preview.covers(
                newer := preview_on(runtime, agents, standalone)
            ):
                call.say("The notes or configs have changed meanwhile.")
                _ask(call, preview := newer, True, diff)
    with call.runtime(resume=False) as runtime:
        closing = "Only new sessions are affected: restart running ones."
        _carry_out(
            call, runtime, SwitchRequest("on", agents, standalone), preview, closing, no_wait
        )
        if call.can_ask and not call.as_json and (offer := summary_offer(runtime)):
            call.say("", offer[1])
            call.say(
                *answer_summary_offer(
                    runtime, offer[0], typer.confirm("Turn summaries on?", err=True)
                )
            )


@command(app, "off")
def off(
    call: Invocation,
    agents: Agents = None,
    add_only: AddOnly = False,
    user_memories: UserMemories = False,
    force: Force = False,
    no_wait: NoWait = False,
    dry_run: DryRun = False,
) -> None:
    """Write memories back as the agents' own notes, and restore their configs.

    Example: fleet-memory off --user-memories
    """
    agents = list(map(call.plugins.canonical, agents or ()))
    options = ExportOptions(add_only, user_memories)
    with call.runtime(create=False, resume=False) as runtime:
        preview = Preview()
        if dry_run or not (no_wait and call.yes):
            preview, options = _confirm_off(call, runtime, agents, options, dry_run)
        needs_home = bool(states_to_switch_off(runtime, agents))
    with call.runtime(create=needs_home, resume=False) as runtime:
        wanted = SwitchRequest("off", agents, False, options, force)
        _carry_out(
            call, runtime, wanted, preview, "New sessions use the agents' own memory.", no_wait
        )


@command(app, "uninstall")
def uninstall(
    call: Invocation,
    user_memories: UserMemories = False,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Switch off and stop our processes. The memories are kept.

    Example: fleet-memory uninstall
    """
    with call.runtime(create=False, resume=False) as runtime:
        options = ExportOptions(user_memories=user_memories)
        preview, options = _confirm_off(call, runtime, (), options, dry_run)
    with call.runtime(create=bool(preview.agents), resume=False) as runtime:
        wanted = SwitchRequest("off", (), False, options, force)
        closing = f"Your memories stay in {runtime.home.root}. The package can now be removed."
        try:
            _carry_out(call, runtime, wanted, preview, closing, final=True)
        finally:
            stop_on_demand_server(call.home)
            stop_worker(call.home)


@command(app, "retry")
def retry(call: Invocation) -> None:
    """Try a failed `on` or `off` again now.

    Example: fleet-memory retry
    """
    with call.runtime(create=False, resume=False) as runtime:
        _carry_out(call, runtime, SwitchRequest("retry"), Preview(), "")


@command(app, "status")
def status(
    call: Invocation,
    everything: Annotated[bool, typer.Option("--all", help="List all that needs you.")] = False,
) -> None:
    """Show where the switch stands and what needs attention.

    Example: fleet-memory status
    """
    with call.runtime(create=False) as runtime:
        found = current_status(runtime)
    call.result(found.to_json(), output.status_lines(found, everything))


def _confirm_off(
    call: Invocation, runtime: Runtime, agents: Sequence[str], options: ExportOptions, dry_run: bool
) -> tuple[Preview, ExportOptions]:
    preview = preview_off(runtime, agents, options)
    if dry_run:
        _stop_at_preview(call, runtime, preview, False)
        raise typer.Exit
    _ask(call, preview, False)
    while call.can_ask and not preview.covers(newer := preview_off(runtime, agents, options)):
        call.say("The memories have changed meanwhile.")
        _ask(call, preview := newer, False)
    offer = "Put your user-scope memories in that file too?"
    if call.can_ask and preview.offers_user_file and typer.confirm(offer, err=True):
        options = replace(options, user_memories=True)
        preview = preview_off(runtime, agents, options)
    return preview, options


def _stop_at_preview(
    call: Invocation, runtime: Runtime, preview: Preview, on: bool, diff: bool = True
) -> None:
    result = {
        "phase": overall_phase(runtime),
        "attention": [item._asdict() for item in runtime.attention + preview.attention],
        "preview": [agent.to_json() for agent in preview.agents],
        "session_starts": [start.to_json() for start in preview.starts],
        "remarks": preview.remarks,
    }
    call.result(
        result,
        [*output.preview_lines(preview, on, user_home(os.environ), diff), "Nothing was changed."],
    )


def _ask(call: Invocation, preview: Preview, on: bool, diff: bool = True) -> None:
    if not (call.yes and call.as_json):
        call.say(*output.preview_lines(preview, on, user_home(os.environ), diff))
    call.confirm(f"Switch fleet-memory {'on' if on else 'off'}?")


def _carry_out(
    call: Invocation,
    runtime: Runtime,
    wanted: SwitchRequest,
    preview: Preview,
    closing: str,
    no_wait: bool = False,
    final: bool = False,
) -> None:
    """Run the pending switch work, print the result, and exit with 1 if it failed.

    With `final`, the worker is not woken, so unfinished work counts as a failure.
    """
    if no_wait:
        flip_switch(runtime, wanted, wait=False)
        queued = {
            "phase": overall_phase(runtime),
            "attention": [i._asdict() for i in preview.attention],
        }
        call.result(
            queued, [f"The worker takes over; `fleet-memory status` shows how far. {closing}"]
        )
        return
    with call.progress() as report:
        done = flip_switch(runtime, wanted, report=report, wakes=False)
    goal = (
        Phase.ON
        if wanted.goal == "on"
        else Phase.OFF
        if wanted.goal == "off" and not wanted.agents
        else None
    )
    if goal is Phase.ON and sys.stderr.isatty():
        download_embedding_model(runtime)  # here for its progress bar; else the worker does it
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
    lines = [*output.attention_lines(_unseen(attention, preview))]
    brief = replace(found, attention=[], starts=[] if preview.starts else found.starts)
    lines += [*output.status_lines(brief, False), "" if failed else closing]
    result = replace(found, attention=attention).to_json()
    call.result(result | {"preview": [a.to_json() for a in preview.agents]}, filter(None, lines))
    if failed:
        raise typer.Exit(1)


def _unseen(attention: Sequence[Attention], preview: Preview) -> list[Attention]:
    seen = set(preview.attention)
    return [item for item in attention if item not in seen]
