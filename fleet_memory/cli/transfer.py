"""`import` and `export`: preview, pick, confirm, progress, result."""

import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fleet_memory.app.exports import Export
from fleet_memory.app.imports import Import, last_import, stores_on_this_machine
from fleet_memory.cli import output
from fleet_memory.cli.invocation import Commands, DryRun, Invocation, command
from fleet_memory.cli.options import AddOnly, Only, UserMemories, source_names, target_names
from fleet_memory.core import clock
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.memory import Scope
from fleet_memory.core.text import counted
from fleet_memory.platform import terminal
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.plan import Item, ItemStatus, Plan

app = Commands()
Where = Annotated[str | None, Argument(help="A folder, a file, a working copy, or a store's name.")]
Target = Annotated[str, Argument(help="An agent, markdown or bundle.", autocompletion=target_names)]
Project = Annotated[Path | None, Option(metavar="DIR", help="Only this working copy's project.")]
_CHANGING = (ItemStatus.NEW, ItemStatus.UPDATE)
_ALL = "Also notes that were deleted there or are in another clone; for markdown, every project."


@command(app, "import", example="markdown ~/notes --scope user")
def import_(
    call: Invocation,
    source: Annotated[
        str | None, Argument(help="Without one, lists what is here.", autocompletion=source_names)
    ] = None,
    path: Where = None,
    scope: Annotated[Scope | None, Option(case_sensitive=False, help="Where the notes go.")] = None,
    only: Only = None,
    previewed: Annotated[
        str, Option(metavar="ID", help="Refuse if the source changed since that --dry-run.")
    ] = "",
    last: Annotated[bool, Option("--last", help="Show the last import's result.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Bring notes in from an agent, another tool or a folder. The source is never changed."""
    source = source and call.plugins.canonical(source)
    changes = bool(source) and not (dry_run or last)
    with call.runtime(create=changes, resume=changes) as runtime:
        if last:
            return _show_last(call, runtime, source)
        if source is None:
            return _show_stores(call, runtime)
        work = Import(runtime, source, path, scope)
        seen = work.plan() if dry_run or only or previewed or call.can_ask else None
        if seen and previewed and previewed != seen.fingerprint:
            raise FleetMemoryError("The source has changed since that preview. Preview it again.")
        if seen and call.can_ask and not (dry_run or scope) and work.default_scope:
            work, seen = _ask_scope(call, work, seen, partial(Import, runtime, source, path))
        keys = seen.keys_named(only) if seen and only else None
        shown = seen.subset(keys) if seen and keys else seen
        if seen and shown and dry_run:
            data = output.plan_json(shown) | {"preview": seen.fingerprint}
            return call.result(data, output.plan_lines(shown, True, "Would import"))
        if shown and call.can_ask and any(item.status in _CHANGING for item in shown.items):
            keys = _ask_items(call, shown) or keys
        with call.stoppable_progress("Importing") as progress:
            done = work.apply(progress, seen, keys)

    data = output.plan_json(done) | {"remaining": done.remaining}
    call.result(data, output.plan_lines(done, True, "Imported", items=not call.can_ask))
    if done.was_stopped:
        call.warn(f"Stopped with {counted(done.remaining, 'note')} to go. Run it again to finish.")
        raise typer.Exit(1)
    return None


def _ask_scope(
    call: Invocation, work: Import, plan: Plan, remake: partial[Import]
) -> tuple[Import, Plan]:
    call.say(f"Found {counted(len(plan.items), 'note')}.")
    question = "Scope: project (this one) or user (every project)"
    while plan.items:
        answer = typer.prompt(question, str(work.default_scope), err=True).strip().lower()
        if answer in ("y", "yes"):
            answer = str(work.default_scope)
        elif answer in ("n", "no"):
            raise FleetMemoryError("Nothing was changed.")
        for scope in (Scope.PROJECT, Scope.USER):
            if scope.startswith(answer or "?"):
                work = remake(scope)
                return work, work.plan()
    return work, plan


def _ask_items(call: Invocation, plan: Plan) -> set[str] | None:
    """Ask which items to import. Return the keys of those picked, or None for all."""
    changing = [item for item in plan.items if item.status in _CHANGING]
    call.say(*output.plan_lines(plan, True, "To import", numbered=True))
    while True:
        answer = typer.prompt("Import? y, n, or numbers such as 1,3-5", "n", err=True).lower()
        if answer.strip() in ("y", "yes", "all"):
            return None
        if answer.strip() in ("n", "no"):
            raise FleetMemoryError("Nothing was changed.")
        if picked := _items_numbered(answer, changing):
            call.say(*(f"  {item.name}" for item in picked))
            call.confirm(f"Import {counted(len(picked), 'note')}?")
            return {item.key for item in picked} | plan.keys_to_report()
        call.warn(f"Give numbers from 1 to {len(changing)}.")


def _items_numbered(answer: str, items: list[Item]) -> list[Item]:
    numbers: set[int] = set()
    for word in answer.replace(",", " ").split():
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", word)
        if not (span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(items)):
            return []
        numbers.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return [items[number - 1] for number in sorted(numbers)]


def _show_last(call: Invocation, runtime: Runtime, source: str | None) -> None:
    result = last_import(runtime, source)
    counts = Counter(ItemStatus(item.status) for item in result.items)
    remaining = result.total - len(result.items)
    lines = [f"  {item.status}: {item.name}  {item.detail}".rstrip() for item in result.items]
    lines.append(f"{result.source}, {clock.age(result.at)}: {output.import_counts(counts)}.")
    lines += [f"{remaining:,} were not reached. Run it again to finish."] if remaining else []
    data = {"source": result.source, "at": clock.iso(result.at), "remaining": remaining}
    call.result(data | {"items": [i._asdict() for i in result.items], "counts": counts}, lines)


def _show_stores(call: Invocation, runtime: Runtime) -> None:
    stores: list[dict[str, Any]] = []
    (found, attention), lines = stores_on_this_machine(runtime), []
    for source, notes in found:
        folder = str(notes.folder)
        typed = terminal.join(["fleet-memory", "import", source.name, notes.label or folder])
        project = notes.working_copy and str(notes.working_copy)
        about = {"source": source.name, "store": notes.label or None, "path": folder}
        owner = {"scope": notes.scope, "project": project, "problem": notes.problem}
        stores.append({**about, **owner, "command": typed})
        whose = notes.problem or (f"project {project}" if project else f"{notes.scope} scope")
        lines += [f"{source.title} ({whose})", f"    {typed}"]
    lines = lines or ["No stores were found here."]
    lines += output.attention_lines(attention)
    lines.append(f"Sources: {', '.join(sorted(runtime.plugins.sources))}.")
    call.result({"stores": stores, "attention": [a._asdict() for a in attention]}, lines)


@command(app, "export", example="bundle ~/memory.jsonl")
def export(
    call: Invocation,
    target: Target,
    path: Annotated[Path | None, Argument(help="A folder, or the bundle's file.")] = None,
    add_only: AddOnly = False,
    user_memories: UserMemories = False,
    everything: Annotated[bool, Option("--all", help=_ALL)] = False,
    only: Only = None,
    project: Project = None,
    dry_run: DryRun = False,
) -> None:
    """Write memories as an agent's own notes, as plain notes, or as one file for a backup."""
    with call.runtime(create=not dry_run, resume=not dry_run) as runtime:
        options = ExportOptions(add_only, user_memories, everything)
        work = Export(runtime, runtime.plugins.canonical(target), path, options, project)
        whole = work.plan()
        keys = whole.keys_named(only) if only else None
        plan = work.part_of(whole, keys) if keys else whole
        if dry_run:
            lines = output.plan_lines(plan, False, "Would write")
            return call.result(output.plan_json(plan), lines)
        if not call.yes:
            call.say(*output.plan_lines(plan, False, "To write"))
        call.confirm("Write?")
        with call.progress() as report:
            done = work.apply(partial(report, "Writing"), whole if call.can_ask else None, keys)
    return call.result(output.plan_json(done), output.plan_lines(done, False, "Wrote", call.yes))
