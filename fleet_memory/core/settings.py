"""The validated copy of the settings, which hooks can read without importing pydantic."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from fleet_memory.core.permissions import Permissions

if TYPE_CHECKING:
    from fleet_memory.core.settings_model import SettingsModel as _Attributes
else:
    _Attributes = object


class Settings(_Attributes):
    """Values that `SettingsModel` has validated, under its names and types."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        vars(self).update(values)

    if not TYPE_CHECKING:  # or mypy would let a misspelt name pass

        def __getattr__(self, key: str) -> Any:
            """Return the default of a setting that the copy lacks, as after an upgrade."""
            from fleet_memory.core.settings_model import DECLARATIONS

            if key not in DECLARATIONS:
                raise AttributeError(key)
            return DECLARATIONS[key].default

    def of_agent(self, name: str, key: str) -> Any:
        """Return an agent's or identity's own value of a setting, or None."""
        return vars(self).get("agents", {}).get(name, {}).get(key)

    def for_agent(self, name: str, key: str) -> Any:
        """Return the value that holds for an agent: its own, or else the general one."""
        own = self.of_agent(name, key)
        return getattr(self, key) if own is None else own

    def permissions(
        self, agent: str, identity: str = "", launched_with: Iterable[str | None] = ()
    ) -> Permissions:
        """Return what a session may do. An identity and a launch only narrow the agent's own."""
        own, named = (self.of_agent(name, "deny") or () for name in (agent, identity))
        allowed = Permissions(rules=(*self.deny, *own, *named))
        allowed = allowed.narrowed(self.for_agent(agent, "access"), f"the setting for {agent}")
        allowed = allowed.narrowed(self.of_agent(identity, "access"), f"the setting for {identity}")
        for access in launched_with:
            allowed = allowed.narrowed(access, "how it was launched")
        return allowed

    def to_json(self) -> dict[str, Any]:
        from fleet_memory.core.settings_model import DECLARATIONS

        return {key: getattr(self, key) for key in DECLARATIONS}

    def value(self, key: str) -> Any:
        """Return the value of a key, which for one agent's own setting is `agents.NAME.KEY`."""
        from fleet_memory.core.settings_model import AgentModel, known_key

        match key.split("."):
            case ["agents", agent, "deny"]:
                return self.of_agent(agent, "deny") or []
            case ["agents", agent, own] if own in AgentModel.model_fields:
                return self.for_agent(agent, own)
        return getattr(self, known_key(key))
