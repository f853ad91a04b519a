"""The question about a held change that the user gets in the conversation, and its outcome."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from fleet_memory.app.review_kinds import approve_proposal, guards_to_move, reject_proposal
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.errors import FleetMemoryError, describe
from fleet_memory.core.records import ActivityKind
from fleet_memory.core.text import printable
from fleet_memory.platform.home import Home
from fleet_memory.policy.approval import PendingProposal, ProposalStep
from fleet_memory.recall.frame import inert
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import OWNER

Answer = Literal["yes", "no", "trust"]

_ANSWER = "answer"
_VERBS = {"create": "Save", "update": "Change", "forget": "Forget"}
_WIDTH = 56
"""The columns of a row that a narrow terminal shows, after the agent's own margins."""
_MOST_ROWS = 40
_MOST_SOURCES = 3


class Question:
    def __init__(self, pending: PendingProposal, dialect: Dialect, seconds: float) -> None:
        self.pending, self.seconds, self._dialect = pending, seconds, dialect
        self._choices: dict[str, Answer] = {"Yes": "yes", "No": "no"}
        if 0 < len(pending.proposal.sources) <= _MOST_SOURCES:
            self._choices[f"Yes, and trust {pending.source_names}"] = "trust"

    def to_params(self) -> dict[str, Any]:
        """Return the parameters of MCP's `elicitation/create`."""
        steps = self.pending.steps
        more = f" and {len(steps) - 1} more" if steps[1:] else ""
        title = printable(f"{_heading(steps[0], more)}?")
        why = f"Asked because {self.pending.proposal.reason}."
        lines = [printable(line) for step in steps for line in _lines(step, step is not steps[0])]
        rows = [row for line in lines for row in _wrap(line)]
        if rows[_MOST_ROWS:]:
            cut = f"[{len(rows) - _MOST_ROWS} more lines: cancel, and run `fleet-memory review`]"
            lines = rows = [*rows[:_MOST_ROWS], cut]
        choice = {"type": "string", "title": "Approve", "description": why}
        fields: dict[str, Any] = {_ANSWER: choice | {"enum": list(self._choices)}}
        if (shown := self._dialect.mcp.question_lines - 1) > 0 and rows[shown:]:
            lines = [*rows[: shown - 1], " ".join(rows[shown - 1 :])]
            # A list of choices is the one thing that such an agent shows in full.
            numbered = [f"{number:>2} {row}" for number, row in enumerate(rows, 1)]
            hint = "The text goes on. Expand this to read all of it."
            fields["text"] = {"type": "string", "title": "Text", "description": hint}
            fields["text"]["enum"] = numbered
        elif shown > 0:
            lines = rows
        # A required answer, since an agent may accept an empty form without asking anyone.
        schema = {"type": "object", "properties": fields, "required": [_ANSWER]}
        return {"message": "\n".join([title, *lines]), "requestedSchema": schema}

    def answer_in(self, response: Mapping[str, Any]) -> Answer | None:
        """Return what the user chose; None if nobody is known to have chosen."""
        match response:
            case {"result": {"action": "accept", "content": {"answer": str(choice)}}}:
                return self._choices.get(choice)
            case {"result": {"action": "decline"}} if not self._dialect.mcp.declines_unasked:
                return "no"
        return None


def _heading(step: ProposalStep, more: str = "") -> str:
    return f'{_VERBS[step.action]} the memory "{step.name}" ({step.where}){more}'


def _lines(step: ProposalStep, has_heading: bool) -> Iterator[str]:
    if has_heading:
        yield f"{_heading(step)}:"
    yield from (f"This {each}." for each in step.for_guards)
    if step.current and step.content:
        lines = [line for line in step.diff.split("\n") if line.startswith(("+", "-"))]
    elif about := step.content or step.current:
        lines = about.body.strip().split("\n")
        lines[:0] = [about.description] if about.description != lines[0] else []
        lines += (f"link: {link.relation} {link.target}" for link in about.links)
    else:
        return
    yield from (line for line in lines if line.strip())


def _wrap(line: str) -> list[str]:
    is_wide = any(char >= "\u1100" for char in line if char.isalpha())
    return textwrap.wrap(" ".join(line.split()), _WIDTH // 2 if is_wide else _WIDTH)


def decide(home: Home, env: Mapping[str, str], pending: PendingProposal, answer: str) -> str:
    """Apply the answer `yes`, `no` or `trust`, and return what the model is told."""
    with Runtime(home, env, OWNER, by_the_user=True) as runtime:
        if answer == "no":
            reject_proposal(runtime, pending)
            advice = "Do not retry, and do not work around it."
            return f"The user said no, so nothing was changed. {advice}"
        activity = runtime.store.activity(pending.proposal.author.session)
        lines = ["The user approved."]
        for step, memory in approve_proposal(runtime, pending):
            is_kept = step.content is not None
            activity.record(ActivityKind.SAVE if is_kept else ActivityKind.FORGET, [memory.id])
            verb = "Saved" if is_kept else "Forgot"
            lines.append(f"{verb} {memory.name} ({memory.scope}, revision {memory.revision}).")
            lines += (f"This {each}." for each in step.for_guards)
        lines += (f"Tell the user: {each}" for each in guards_to_move(pending))
        if answer == "trust":
            lines.append(_trust(runtime, pending))
    return inert(" ".join(lines))


def _trust(runtime: Runtime, pending: PendingProposal) -> str:
    from fleet_memory.app.settings import trust_sources  # settings are slow to import

    try:
        trust_sources(runtime, pending.proposal.sources)
    except (FleetMemoryError, OSError) as error:
        return f"Tell them that {pending.source_names} could not be trusted: {describe(error)}"
    return f"They now trust {pending.source_names}."
