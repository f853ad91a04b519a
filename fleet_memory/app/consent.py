"""The one question before a model reads what the user has typed, and what a yes changes."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fleet_memory.app.settings import change_settings
from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.text import first_few
from fleet_memory.learn import cues
from fleet_memory.learn.pipeline import BY_COMMAND, room_for
from fleet_memory.learn.rules import RuleFinder
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.findings import Consent, provider_of

_NAMES_SHOWN = 30
_DEED = "lets a model read the history"


class ModelOffer(NamedTuple):
    model: str
    """The value that the `model` setting would have."""
    title: str
    destination: str
    project_ids: Sequence[str] | None
    """None is all projects, later ones too."""
    projects: Sequence[str]
    """The names of those that have something to send now."""
    other_agents: Sequence[str]
    """The agents whose conversations would thereby reach a provider that is not their own."""
    tokens: int
    """About how many would be sent now."""
    daily_tokens: int
    masks_identifiers: bool

    def terms(self) -> Iterator[str]:
        """Yield what the user agrees to."""
        later = " and in every other project that is not excluded" * (self.project_ids is None)
        masked = "Credentials and personal identifiers" if self.masks_identifiers else "Credentials"
        yield f"{self.title} could find the rules and facts that you have had to repeat."
        yield f"  Projects: {first_few(self.projects, _NAMES_SHOWN)}."
        yield (
            "  Sent: what you typed, without long pastes or the agents' answers; your memories; "
            f"the projects' instruction files. {masked} are masked."
        )
        yield f"  To: {self.destination}."
        if self.other_agents:
            yield (
                f"  New to that provider: the prompts to {', '.join(self.other_agents)}, with any "
                "of scripts that their transcripts do not tell from yours."
            )
        yield (
            f"  Cost: about {self.tokens:,} tokens now. From then on new prompts and memories are "
            f"sent, there{later}, within {self.daily_tokens:,} tokens a day."
        )

    def to_json(self) -> dict[str, Any]:
        shown = ("model", "destination", "projects", "other_agents", "tokens")
        return {key: getattr(self, key) for key in shown} | {"terms": list(self.terms())}


def checked_model(runtime: Runtime, model: str, dry_run: bool) -> str:
    """Return a model that the user has named, or refuse it before any history is read."""
    if not dry_run:
        runtime.require_the_user(_DEED)
    runtime.plugins.text_model(model, runtime.machine)
    agent = runtime.plugins.agents.get(provider_of(model))
    if agent and not agent.find_program(runtime.machine):
        raise InvalidInput(f"{agent.title} cannot be the model: `{agent.program}` is not on PATH.")
    return model


def is_agreed(runtime: Runtime, model: str, project_ids: Sequence[str] | None) -> bool:
    consent = runtime.store.findings.consent()
    if not (consent and model in ("", runtime.settings.model)):
        return False
    return (
        consent.projects is None if project_ids is None else all(map(consent.covers, project_ids))
    )


def offer_for(
    runtime: Runtime, model: str, finder: RuleFinder, project_ids: Sequence[str] | None
) -> ModelOffer | None:
    """Return the offer, unless there is nothing to send or no model.

    A `model` that is named is offered even with nothing to send, since it also reads what follows.
    """
    store, settings = runtime.store, runtime.settings
    typed = {
        project: [each for each in finder.typed(project) if each.prompts]
        for project in finder.projects
    }
    speakers = [each.conversation.agent for found in typed.values() for each in found]
    if not (model or speakers) or not (
        chosen := model or settings.model or _usual_agent(runtime, speakers)
    ):
        return None
    destination = runtime.plugins.text_model(chosen, runtime.machine).destination
    own, titles = provider_of(chosen), {name: a.title for name, a in runtime.plugins.agents.items()}
    with_prompts = [id_ for id_, found in typed.items() if found] or finder.projects
    names = [project.name for project in map(store.projects.get, with_prompts) if project]
    scopes = None if project_ids is None else cues.scopes_of(store, project_ids)
    tokens = finder.estimate(room_for(runtime, BY_COMMAND)) + cues.estimate(store, scopes)
    others = sorted({titles.get(name, name) for name in speakers if name != own})
    is_local = settings.model_is_local and chosen == settings.model
    about = (
        project_ids,
        names or ["none yet"],
        others,
        round(tokens, -2),
        settings.daily_tokens,
        not is_local,
    )
    return ModelOffer(chosen, titles.get(own, "Your model"), destination, *about)


def _usual_agent(runtime: Runtime, speakers: Sequence[str]) -> str:
    """Return the installed agent that can be a model and has had most of these conversations."""
    for agent in sorted(runtime.plugins.agents.values(), key=lambda a: -speakers.count(a.name)):
        with contextlib.suppress(InvalidInput):  # it cannot answer a single prompt
            runtime.plugins.text_model(agent.name, runtime.machine)
            if agent.find_program(runtime.machine):
                return agent.name
    return ""


def give_consent(runtime: Runtime, offer: ModelOffer) -> None:
    runtime.require_the_user(_DEED)
    store, settings, earlier = runtime.store, runtime.settings, runtime.store.findings.consent()
    provider, changes = provider_of(offer.model), {"model": offer.model}
    if provider != provider_of(settings.model):  # the yes is for nothing else that needs a model
        on = (
            key
            for key in ("remember_conversations", "tidy_up", "write_cues")
            if settings.value(key)
        )
        changes, earlier = changes | dict.fromkeys(on, "false"), None
    if offer.model != settings.model:
        change_settings(runtime, changes)
    is_for_all = offer.project_ids is None or (earlier and earlier.projects is None)
    projects = [*((earlier and earlier.projects) or ()), *(offer.project_ids or ())]
    store.put(meta.CONSENT, Consent(provider, clock.now(), None if is_for_all else projects))
