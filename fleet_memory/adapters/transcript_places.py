"""Finding an agent's transcripts, wherever its settings, variables and flags have put them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from fleet_memory.adapters.agent import Agent
from fleet_memory.adapters.machine import Machine, Profile
from fleet_memory.adapters.transcripts import Transcript, Transcripts
from fleet_memory.platform.home import named_user_home
from fleet_memory.store.store import Store


def known_profiles(store: Store, agent: Agent, env: Mapping[str, str]) -> list[Profile]:
    """Return the profile of this environment, and those that were saved, which may differ."""
    here = [agent.profile(Machine(env))] if named_user_home(env) else []
    return here + list(map(Profile.from_json, store.switch.profiles_of(agent.name)))


def roots_of(reader: Transcripts, profiles: Iterable[Profile]) -> list[Path]:
    return list(dict.fromkeys(root for each in profiles for root in reader.roots(each)))


def listed_in(
    reader: Transcripts, roots: Iterable[Path], folders: Sequence[Path]
) -> list[Transcript]:
    """List the transcripts. Of a session that was copied to another root, the first counts."""
    listed: list[Transcript] = []
    for root in roots:
        known = {each.session for each in listed}
        listed += (each for each in reader.all_in(root, folders) if each.session not in known)
    return listed


def named_by_hooks(store: Store, agent: Agent, roots: Iterable[Path]) -> list[Transcript]:
    """Return the transcripts outside these roots, as a flag or a project's setting puts them."""
    inside = [each for root in roots for each in (root, os.path.realpath(root))]
    return [
        Transcript(Path(file), session, folder=folder)
        for file, session, folder in store.sessions.named_transcripts(agent.name)
        if os.path.isabs(file) and not any(map(Path(file).is_relative_to, inside))
    ]
