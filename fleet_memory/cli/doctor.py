from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from typing import Annotated

import typer

from fleet_memory.cli import wording
from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.core.errors import StoreUnavailable, describe
from fleet_memory.runtime import Runtime
from fleet_memory.switch.doctor import Finding, examine
from fleet_memory.switch.machine import Switch
from fleet_memory.switch.preview import preview_repair

app = typer.Typer()


@command(app, "doctor")
def doctor(
    call: Invocation,
    fix: Annotated[bool, typer.Option("--fix", help="Repair our own entries.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Start each agent's server and hooks as it would, and report what is wrong.

    Example: fleet-memory doctor --fix
    """
    try:
        with call.runtime(create=False, resume=not dry_run) as runtime:
            if fix:
                _repair(call, runtime, dry_run)
            findings = examine(runtime)
    except (StoreUnavailable, sqlite3.DatabaseError) as error:
        step = f"Restore {call.home.state} from a backup, or move it away."
        findings = [Finding(None, "store", describe(error), step, True)]
    works = not any(finding.is_fault for finding in findings)
    result = {"ok": works, "findings": [finding._asdict() for finding in findings]}
    call.result(result, _lines(findings, works))
    raise typer.Exit(0 if works else 1)


def _repair(call: Invocation, runtime: Runtime, dry_run: bool) -> None:
    preview = preview_repair(runtime)
    call.say(*wording.preview_lines(preview, True, runtime.machine.home, diff=True))
    if dry_run:
        return
    if preview.agents:
        call.confirm("Repair these?")
    switch = Switch(runtime)
    switch.ask_repair()
    switch.carry_on()


def _lines(findings: list[Finding], works: bool) -> Iterator[str]:
    for finding in findings:
        yield f"{'FAULT' if finding.is_fault else 'note '}  {finding.message}"
        if finding.fix:
            yield f"       Fix: {finding.fix}"
    if works:
        yield "No faults found."
