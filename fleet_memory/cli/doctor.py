import sqlite3
from collections.abc import Iterator
from typing import Annotated

import typer
from typer import Option

from fleet_memory.app import doctor as feature
from fleet_memory.app.switch import SwitchRequest, flip_switch, preview_switch
from fleet_memory.cli import output
from fleet_memory.cli.invocation import Commands, DryRun, Invocation, command
from fleet_memory.core.errors import StoreUnavailable
from fleet_memory.platform.log import read_log
from fleet_memory.runtime import Runtime

app = Commands()
Fix = Annotated[bool, Option("--fix", help="Repair our entries and databases.")]
Lines = Annotated[int, Option(min=1, help="How many, from the end.")]


@command(app, "doctor", example="--fix")
def doctor(call: Invocation, fix: Fix = False, dry_run: DryRun = False) -> None:
    """Check the databases, start each agent's server and hooks, and report what is wrong."""
    repairs = feature.repair_databases(call.home, dry_run) if fix else []
    if dry_run:
        call.say(*(f"With --fix: {line}" for line in repairs))
        repairs = []
    try:
        with call.runtime(create=False, resume=not dry_run) as runtime:
            if fix:
                repairs += [] if dry_run else feature.end_repair_notices(runtime)
                call.say(*repairs)
                _repair(call, runtime, dry_run)
            findings = feature.examine(runtime)
    except (StoreUnavailable, sqlite3.DatabaseError) as error:
        findings = feature.findings_of_failure(call.home, error)
    works = not any(finding.is_fault for finding in findings)
    result = {"ok": works, "findings": [finding._asdict() for finding in findings]}
    result |= {"repairs": repairs} if repairs else {}
    call.result(result, _lines(findings, works))
    raise typer.Exit(0 if works else 1)


@command(app, "logs", example="--lines 20")
def logs(call: Invocation, lines: Lines = 100) -> None:
    """Show the log. It holds what was done and what failed, and never any of your text."""
    found = read_log(call.home)[-lines:]
    call.result({"path": str(call.home.log), "lines": found}, found or ["Nothing is logged yet."])


def _repair(call: Invocation, runtime: Runtime, dry_run: bool) -> None:
    preview = preview_switch(runtime, SwitchRequest("repair"))
    call.say(*output.preview_lines(preview, True, runtime.machine.home, diff=True, width=100))
    if dry_run:
        return
    if preview.agents:
        call.confirm("Repair these?")
    flip_switch(runtime, SwitchRequest("repair"))


def _lines(findings: list[feature.Finding], works: bool) -> Iterator[str]:
    for finding in findings:
        yield f"{'FAULT' if finding.is_fault else 'note '}  {finding.message}"
        if finding.fix:
            yield f"       Fix: {finding.fix}"
    if works:
        yield "No faults found."
