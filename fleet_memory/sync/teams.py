"""Joining a team, and choosing who here sees its memories."""

from __future__ import annotations

from collections.abc import Sequence

from fleet_memory.core.errors import Excluded, InvalidInput, NotFound
from fleet_memory.core.ids import digest
from fleet_memory.core.limits import WORD_CHARACTERS, is_short_word, refuse_secret
from fleet_memory.core.names import shared_key
from fleet_memory.core.text import counted
from fleet_memory.platform.checkout import Checkout
from fleet_memory.store.store import Store
from fleet_memory.store.teams import Team
from fleet_memory.sync import engine


def team_named(store: Store, name: str) -> Team:
    if team := store.teams.get(_id_of(name)):
        return team
    raise NotFound(f"No team is named {name!r}. `fleet-memory teams` lists them.")


def join_team(
    store: Store, name: str, url: str, member: str, needs_review: bool | None, brings: bool
) -> Team:
    """Join a team. Joining again updates its remote, the member's name or the review setting."""
    if not is_short_word(name):
        raise InvalidInput(
            f"A team's name is a word or two of at most {WORD_CHARACTERS} characters."
        )
    team = store.teams.get(_id_of(name)) or Team(_id_of(name), name)
    if url != team.last_remote and not brings and (held := store.records.count([team.place])):
        raise InvalidInput(
            f"A team of that name has {counted(held, 'memory', 'memories')} here, which would go "
            f"to {url}. Add --bring if that is the same team, or choose another name."
        )
    member = " ".join(member.split()) or team.member
    if not (member and member.isprintable() and len(member) <= 100):
        raise InvalidInput("Give the name that teammates will see, with --as NAME.")
    refuse_secret(member, "The name")
    review = team.needs_review if needs_review is None else needs_review
    team = team._replace(member=member, needs_review=review, last_remote=url)
    store.teams.put(team)  # first, so that no channel of a team is ever without it
    engine.join(store, team.id, url)
    return team


def bind(store: Store, team: Team, checkout: Checkout, agents: Sequence[str] | None) -> Team:
    if store.projects.is_excluded(checkout):
        raise Excluded
    projects = dict.fromkeys([*team.projects, *store.projects.register_own(checkout)])
    team = team._replace(projects=list(projects), agents=team.agents if agents is None else agents)
    store.teams.put(team)
    return team


def unbind(store: Store, team: Team, checkout: Checkout) -> Team:
    here = store.projects.own(checkout)
    team = team._replace(projects=[each for each in team.projects if each not in here])
    store.teams.put(team)
    return team


def _id_of(name: str) -> str:
    """Derive a team's id from its name, so rejoining finds its memories in a bundle or files."""
    return digest(f"team {shared_key(name)}")[:16]
