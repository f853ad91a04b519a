from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from typing import Annotated

import typer

from fleet_memory.cli import output
from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.core.errors import StoreUnavailable, describe
from fleet_memory.runtime import Runtime
from fleet_memory.switch.doctor import Finding, examine, examine_databases
from fleet_memory.switch.machine import Switch
from fleet_memory.switch.preview import preview_repair
from fleet_memory.switch.repair import (
    consequence,
    databases_to_replace,
    replace_databases,
    settle_notices,
)
from fleet_memory.worker.control import stop_worker

app = typer.Typer(rich_markup_mode=None)


@command(app, "doctor")
def doctor(
    call: Invocation,
    fix: Annotated[bool, typer.Option("--fix", help="Repair our entries and databases.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Check the databases, start each agent's server and hooks, and report what is wrong.

    Example: fleet-memory doctor --fix
    """
    repairs = _repair_databases(call, dry_run) if fix else []
    try:
        with call.runtime(create=False, resume=not dry_run) as runtime:
            if fix:
                repairs += [] if dry_run else settle_notices(runtime.store.db)
                call.say(*repairs)
                _repair(call, runtime, dry_run)
            findings = examine(runtime)
    except (StoreUnavailable, sqlite3.DatabaseError) as error:
        findings = examine_databases(call.home) or [
            Finding(None, "store", describe(error), "", True)
        ]
    works = not any(finding.is_fault for finding in findings)
    result = {"ok": works, "findings": [finding._asdict() for finding in findings]}
    result |= {"repairs": repairs} if repairs else {}
    call.result(result, _lines(findings, works))
    raise typer.Exit(0 if works else 1)


def _repair_databases(call: Invocation, dry_run: bool) -> list[str]:
    """Replace the damaged databases, and return a message for each; a dry run only prints them.

    No confirmation is asked for, since the old files are set aside in `backups/`.
    """
    databases = databases_to_replace(call.home)
    said = [consequence(call.home, database) for database in databases]
    if dry_run:
        call.say(*(f"With --fix: {line}" for line in said))
        return []
    if databases:
        stop_worker(call.home)
        replace_databases(call.home, databases)
    return said


def _repair(call: Invocation, runtime: Runtime, dry_run: bool) -> None:
    preview = preview_repair(runtime)
    call.say(*output.preview_lines(preview, True, runtime.machine.home, diff=True))
    if dry_run:
        return
    if preview.agents:
        call.confirm("Repair these?")
    switch = Switch(runtime)
    switch.request_repair()
    switch.run_pending()


def _lines(findings: list[Finding], works: bool) -> Iterator[str]:
    for finding in findings:
        yield f"{'FAULT' if finding.is_fault else 'note '}  {finding.message}"
        if finding.fix:
            yield f"       Fix: {finding.fix}"
    if works:
        yield "No faults found."
