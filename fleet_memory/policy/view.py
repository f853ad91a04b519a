"""What one principal may see and change. Every reader asks here, and decides nothing itself."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from fleet_memory.core.errors import Excluded, InvalidInput, NotAllowed, NotFound
from fleet_memory.core.memory import USER_SCOPE, Memory, Scope, ScopeRef, repository_id, team_id
from fleet_memory.core.names import name_key
from fleet_memory.core.paths import is_absolute
from fleet_memory.core.records import Session, State
from fleet_memory.core.settings import Settings
from fleet_memory.core.text import shorten, storable
from fleet_memory.platform.checkout import Checkout
from fleet_memory.store import meta
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store
from fleet_memory.store.teams import Team

if TYPE_CHECKING:
    from fleet_memory.core.archive_records import ArchiveFilter, DocumentSource
    from fleet_memory.store.traces import Trace, TurnMatcher

CONFINED = (
    "Other projects' conversations are closed unless the user sets `history_across_projects`."
)


class NoProject(InvalidInput):
    """A session that has no project wants to save in project scope."""


class View:
    """The store as one principal may see it.

    Scopes, teams, excluded projects, limits to some agents, and access rules are all applied here,
    to memories, conversations and documents alike.
    """

    def __init__(self, store: Store, principal: Principal) -> None:
        self.store, self.principal = store, principal

    @property
    def is_excluded(self) -> bool:
        """Whether it works in a project that is closed to all but the user in person."""
        principal = self.principal
        return principal.is_an_agent and self.store.projects.is_excluded(principal.checkout)

    def require(self, action: str, scope: str = "") -> None:
        """Refuse an action that it may not take here, with the reason."""
        if self.is_excluded:
            raise Excluded
        if refusal := self.principal.permissions.refusal(action, scope):
            raise NotAllowed(refusal)

    def scope_refs(self, scope: Scope | None = None) -> list[ScopeRef]:
        """Return the scopes that it reads from where it works, in the order that names resolve."""
        principal = self.principal
        if self.is_excluded:
            return []
        projects = self._projects()
        teams = [
            ScopeRef.of_team(team.id, repository)
            for team in self._teams(projects)
            for repository in (*self._repositories(projects), "")
        ]
        scope_refs = [principal.thread_scope, *(ScopeRef(Scope.PROJECT, id_) for id_ in projects)]
        scope_refs += [*teams, USER_SCOPE]
        if principal.scope_ref not in (None, *scope_refs):
            scope_refs.insert(0, principal.scope_ref)
        wanted = (each for each in scope_refs if each and scope in (None, each.scope))
        return [each for each in wanted if not principal.permissions.refusal("read", each.scope)]

    def teams(self) -> list[Team]:
        """Return the teams that it sees from where it works, the default for saves first."""
        return [] if self.is_excluded else self._teams(self._projects())

    def teams_to_bind(self) -> list[Team]:
        """Return the teams that it would see here, had the user said that they may bind."""
        teams, projects = self.store.teams, self._projects()
        return [
            team
            for team in teams.all(joined_only=True)
            if team.auto_bind is None and team.admits(self.principal.names)
            if set(projects).isdisjoint(team.projects)
            and teams.would_bind(team, projects, self._repositories(projects))
            and not self.store.projects.is_excluded(self.principal.checkout)
        ]

    def default_team(self) -> Team | None:
        """Return the team for a save that names none, unless that would be a guess.

        Which team has fewer readers is unknown here. So it is the one that the user chose, or the
        only one that they bound, or the only one that they are in. A team that has removed them or
        is hidden from this agent still counts, or its saves would fall to another.
        """
        projects, teams = set(self._projects()), self.store.teams.all()
        meant = [team for team in teams if projects.intersection(team.default_in)]
        if not meant and not self.store.get(meta.HAS_UNSEEN_TEAMS):
            meant = [team for team in teams if projects.intersection(team.projects)] or teams
        return meant[0] if len(meant) == 1 and meant[0] in self.teams() else None

    def team_for_new(self, name: str = "") -> Team:
        """Return the team with this name if it is bound here, or with no name the default one."""
        teams = self.teams() if self.scope_refs(Scope.TEAM) else []
        if not teams:
            advice = "The user sets that with `fleet-memory teams bind`."
            raise InvalidInput(f"No team is bound here, and team scope needs one. {advice}")
        named = (team for team in teams if team.id == team_id(name))
        if team := next(named, None) if name else self.default_team():
            return team
        names = " or ".join(team.name for team in teams)
        if name:
            cause = f"No team named {shorten(name, 80)!r} is bound here."
            raise InvalidInput(
                f"{cause} Use {names}, or have the user run `fleet-memory teams bind`."
            )
        raise InvalidInput(
            f"No team is the default here. Name the one that the user means, with `team` or "
            f"--team: {names}. `fleet-memory teams bind NAME --default` sets one."
        )

    def may_read(self, scope_ref: ScopeRef) -> bool:
        """Return whether a scope is open to it at all, wherever it works."""
        project = self.store.projects.get(scope_ref.owner)
        team = self.store.teams.get(scope_ref.team)
        is_shut_out = team and not team.admits(self.principal.names)
        # What is printed in an agent's shell reaches a model, so exclusions hold there too.
        if project and project.excluded and self.principal.is_an_agent:
            return False
        is_denied = self.principal.permissions.refusal("read", scope_ref.scope)
        return self.principal.is_owner or not (is_shut_out or is_denied)

    def closed_projects(self) -> list[ScopeRef]:
        """Return the scopes of the excluded projects that it may not read."""
        excluded = (ScopeRef(Scope.PROJECT, id_) for id_ in self.store.projects.excluded_ids())
        return [each for each in excluded if not self.may_read(each)]

    def may_see(self, memory: Memory) -> bool:
        """Return whether a memory is open to it at all, wherever it works."""
        return self.principal.may_see(memory) and self.may_read(memory.scope_ref)

    def may_hear_of(self, scope_ref: ScopeRef | None = None, folder: str = "") -> bool:
        """Return whether it may be told what happened in a scope, or in a session's folder."""
        is_closed = (
            self.principal.is_an_agent and folder and self.store.projects.excludes_folder(folder)
        )
        return not is_closed and (scope_ref is None or self.may_read(scope_ref))

    def memories(
        self,
        scope: Scope | None = None,
        state: State = State.LIVE,
        everywhere: bool = False,
        limit: int = -1,
    ) -> list[Memory]:
        """Return its memories, pinned first. Only the owner can look beyond where it works."""
        scope_refs = None if everywhere and self.principal.is_owner else self.scope_refs(scope)
        records = self.store.records.ranked(scope_refs, self.principal.names, limit, state)
        found = [record.memory for record in records if scope in (None, record.memory.scope)]
        closed = {ref for ref in {each.scope_ref for each in found} if not self.may_read(ref)}
        return [each for each in found if each.scope_ref not in closed]

    def project_ids(self, repository: str) -> list[str]:
        """Return the ids of the project with this name; of its own for "", or of all for "*".

        Repositories that share their memory count as one. The id "" stands for no project.
        """
        checkout, is_an_agent = self.principal.checkout, self.principal.is_an_agent
        projects = [
            each for each in self.store.projects.all() if not (is_an_agent and each.excluded)
        ]
        if repository == "*":
            return [project.id for project in projects] + [""]
        if repository:
            here = [p.id for p in projects if name_key(repository) in (name_key(p.name), p.id)]
            if not here:
                raise NotFound(f"No project is named {shorten(repository, 80)!r}.")
        else:
            here = self.store.projects.find(checkout) if checkout else []
        found = [p.id for p in projects if p.id in here or p.bound_to in here]
        return found if repository or checkout else [""]

    def conversation_projects(self, where: ArchiveFilter, is_the_users_choice: bool) -> list[str]:
        """Return the projects whose conversations it may read, among those that it asks for."""
        self.require("history", Scope.PROJECT)
        projects = self.project_ids(where.repository or "*" * bool(where.thread))
        is_free = self.principal.is_owner or is_the_users_choice
        if is_free or self.store.settings().history_across_projects:
            return projects
        own = self.project_ids("")
        if where.repository not in ("", "*") and set(projects).isdisjoint(own):
            raise NotAllowed(CONFINED)
        return [each for each in projects if each in own]

    def hidden_turns(
        self, is_for_an_agent: bool = False, more: Iterable[Trace] = ()
    ) -> TurnMatcher:
        """Return a matcher of the turns that tell of a hidden memory or an excluded project.

        The owner sees the latter, unless what they read `is_for_an_agent`.
        """
        from fleet_memory.store.traces import TurnMatcher, trace_of

        store, is_owner = self.store, self.principal.is_owner
        limited = () if is_owner else (record.memory for record in store.records.limited())
        traces = [trace_of(store, each.id) for each in limited if not self.principal.may_see(each)]
        traces += more
        if (
            not (self.principal.is_an_agent or is_for_an_agent)
            or not store.projects.has_exclusions()
        ):
            return TurnMatcher(traces)
        from fleet_memory.policy.survey import Survey

        return TurnMatcher(traces, functools.cache(Survey(store).cutoff))

    def sources(self, where: ArchiveFilter) -> list[DocumentSource]:
        """Return the sources of documents that it may read, among those that it asks for."""
        scope_refs = [ScopeRef(Scope.PROJECT, id_) for id_ in self.project_ids(where.repository)]
        scope_refs += [USER_SCOPE] if where.repository in ("", "*") else []
        keys = {each.key for each in scope_refs if self.may_read(each) and not self.is_excluded}
        sources = [each for each in self.store.archive().documents.sources() if each.place in keys]
        if where.source and not any(source.name == where.source for source in sources):
            names = ", ".join(source.name for source in sources[:20]) or "none"
            asked = shorten(where.source, 80)
            raise NotFound(f"No source here is named {asked!r}. There are: {names}.")
        return [source for source in sources if where.source in ("", source.name)]

    def scope_for_new(self, scope: Scope, team_wide: bool = False, team: str = "") -> ScopeRef:
        """Return the project, team, thread or user scope that this caller's new memories go to.

        A team's memory is for this repository, unless `team_wide` or it has no remote to go by.
        """
        if team_wide and scope is not Scope.TEAM:
            raise InvalidInput("Only a memory of team scope can be team-wide.")
        if team and scope is not Scope.TEAM:
            raise InvalidInput("Only a memory of team scope can name a team.")
        if scope is Scope.USER:
            return USER_SCOPE
        if (picked := self.principal.scope_ref) and picked.scope is scope:
            project = self.store.projects.get(picked.owner)
            if project and project.excluded:
                raise Excluded
            return picked
        if scope is Scope.THREAD:
            if self.principal.thread_scope is None:
                raise InvalidInput("Thread scope needs a conversation. Name it with --thread.")
            return self.principal.thread_scope
        if self.principal.checkout is None:
            cause = "This session's project is unknown"
            raise NoProject(f"{cause}, so only user and thread scope can be saved.")
        if self.store.projects.is_excluded(self.principal.checkout):
            raise Excluded
        if scope is Scope.TEAM:
            repository = self._repositories([])[: not team_wide]
            return ScopeRef.of_team(self.team_for_new(team).id, *repository)
        return ScopeRef(Scope.PROJECT, self.store.projects.register(self.principal.checkout)[0])

    def _projects(self) -> list[str]:
        projects, picked = self.store.projects, self.principal.scope_ref
        if picked and picked.scope is Scope.PROJECT:
            return projects.with_shared([picked.owner])
        return projects.readable_from(self.principal.checkout) if self.principal.checkout else []

    def _teams(self, projects: Sequence[str]) -> list[Team]:
        teams, names = self.store.teams, self.principal.names
        joined = [team for team in teams.all(joined_only=True) if team.admits(names)]
        repositories = self._repositories(projects) if joined else []
        bound = (team for team in joined if teams.is_bound(team, projects, repositories))
        return sorted(bound, key=lambda team: set(projects).isdisjoint(team.default_in))

    def _repositories(self, project_ids: Sequence[str]) -> list[str]:
        """Return the ids by which teams know the checkout's repository and these projects."""
        own = self.principal.checkout.remote if self.principal.checkout else ""
        remotes = (each for id_ in project_ids for each in self.store.projects.remotes(id_))
        portable = (each for each in (storable(own), *remotes) if each and not is_absolute(each))
        return list(dict.fromkeys(map(repository_id, portable)))


def agent_principal(
    settings: Settings,
    agent: str,
    checkout: Checkout | None = None,
    session: str = "",
    launch: Session | None = None,
    limits: Iterable[str | None] = (),
    cwd: str = "",
) -> Principal:
    """Return an agent's session as a principal, narrowed by its launch and any further limits."""
    launch = launch or Session("", agent)
    allowed = settings.permissions(agent, launch.identity, [launch.access, *limits])
    allowed = allowed._replace(rules=(*allowed.rules, *launch.deny.split()))
    thread = launch.thread or session
    return Principal(agent, checkout, session, thread, allowed, launch.identity, cwd=cwd)
