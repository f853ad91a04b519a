"""Teams, and the projects and agents that are bound to them."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.store.database import Repository


class Team(NamedTuple):
    id: str
    name: str
    projects: Sequence[str] = ()
    agents: Sequence[str] = ()
    """The agents that may use the team's memories; if empty, every agent in its projects."""
    member: str = ""
    """What teammates see as the author of this device's changes."""
    needs_review: bool = False
    last_remote: str = ""

    def admits(self, names: Sequence[str] | None) -> bool:
        """Return whether a principal with these names may see the team's memories."""
        return names is None or not self.agents or not set(names).isdisjoint(self.agents)

    @property
    def scope_ref(self) -> ScopeRef:
        return ScopeRef(Scope.TEAM, self.id)


class Teams(Repository):
    def all(self, joined_only: bool = False) -> list[Team]:
        """Return the teams. One that the user left is kept, so that no server offers it again."""
        query = "SELECT * FROM teams WHERE NOT ? OR id IN (SELECT id FROM channels) ORDER BY name"
        rows = self._db.execute(query, (joined_only,))
        return [
            Team(id_, name, json.loads(projects), json.loads(agents), member, bool(review), remote)
            for id_, name, projects, agents, member, review, remote in rows
        ]

    def get(self, team_id: str) -> Team | None:
        return next((team for team in self.all() if team.id == team_id), None)

    def seen_from(self, project_ids: Sequence[str], names: Sequence[str] | None) -> list[Team]:
        joined = (team for team in self.all(joined_only=True) if team.admits(names))
        return [team for team in joined if not set(project_ids).isdisjoint(team.projects)]

    def put(self, team: Team) -> None:
        bound = (json.dumps(list(team.projects)), json.dumps(list(team.agents)))
        query = "REPLACE INTO teams VALUES (?, ?, ?, ?, ?, ?, ?)"
        self._db.write(query, (team.id, team.name, *bound, *team[4:]))
