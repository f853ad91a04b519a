"""The typed keys of the `meta` tables, which hold single values as JSON."""

import json
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Key(Generic[T]):
    def __init__(self, name: str, default: T) -> None:
        self.name, self.default = name, json.dumps(default)


STORE_ID = Key("store_id", "")
LOCATION = Key[dict[str, Any]]("location", {})
COPIED_BACK = Key("copied_back", False)
"""The `meta` key that is set once the home has been copied back from another location."""
MOVED = Key("moved", False)
"""The `meta` key set after a move, until the user is told which projects were not found."""
REBUILT = Key("rebuilt", 0.0)
"""When a new database was found in place of the home's own."""
BEHIND = Key("behind_safeguards", "")
"""The `meta` key set while the database may hold memories that the safeguards say are gone."""
PURGE_PENDING = Key("purge_pending", "")
"""Takes a new value with each purge, and is cleared once every copy of the text is erased."""
REVISION_AT_JOIN = Key[dict[str, int]]("revision_at_join", {})
"""For each remote of the user's own, the last revision that cannot have come from it."""
HAS_UNSEEN_TEAMS = Key("has_unseen_teams", False)
"""Whether a runner's account is in a team that the server did not give it."""
ERASED_ON_ORDER = Key("erased_on_order", "")
"""What the user is told after a team server had this device erase what it gave."""
SCAN_VERSION = Key("scan_version", 0)
"""The version of the credential scan that stored text has passed; 0 if it began with today's."""
INDEXES_TO_ADOPT = Key[list[list[str]] | None]("indexes_to_adopt", None)
"""The `[source, folder]` pairs that were imported before index entries were kept."""
PROPERTIES_TO_ADOPT = Key("properties_to_adopt", False)

DESIRED_STATE = Key[dict[str, Any]]("wish", {})
UNDISCOVERED = Key[list[Any]]("undiscovered", [])
"""The agents and options of an `on` whose agents could not be looked for yet."""
SETTINGS = Key[dict[str, Any]]("settings", {})
SETTINGS_SOURCE = Key("settings_source", "")
"""A hash of what the saved settings were validated from."""
OWN_AGENTS = Key[list[str]]("own_agents", [])
"""The names of the agents without an adapter that have had a session."""
DIALECTS = Key[dict[str, dict[str, Any]]]("dialects", {})
GUARDED = Key[list[str]]("guarded", [])
AGENT_VERSIONS = Key[dict[str, list[str]]]("agent_versions", {})
"""For each agent: its program, that file's signature, and its version."""
RULE_SHARING = Key[list[Any]]("rule_sharing", [])
LAST_RESTORE = Key[dict[str, Any]]("last_restore", {})
CONFLICTED_IMPORTS = Key[dict[str, list[str]]]("conflicted_imports", {})

LOGGED_SINCE = Key[dict[str, float]]("logged_since", {})
TRANSCRIPT_FAILURES = Key[dict[str, str]]("transcript_failures", {})
RECENT_WORK = Key[dict[str, Any]]("recent_work", {})
LEFT_ON_BRANCH = Key[list[str]]("left_on_branch", [])
REPOSITORIES_CHECKED = Key[dict[str, str]]("repositories_checked", {})
UPKEEP_DONE_FOR = Key("upkeep_done_for", "")
BELIEFS_DRAWN = Key("beliefs_drawn", 0.0)
LEARNING_RUNS = Key("learning_runs", 0)
READ_IN_VAIN = Key[list[str]]("read_in_vain", [])
"""The requests for rules of whose answers nothing held."""
CHECKED_UP_TO = Key("checked_up_to", 0)
"""The revision up to which the model has checked memories against each other."""
SUPERSEDED_UNTOLD = Key[list[str]]("superseded_untold", [])
CONSENT = Key[Any]("consent_to_learn", None)
HISTORY_OFFER = Key("history_offer", "")
"""`mentioned` once a session's start has told of `learn`; `answered` once run or declined."""
MODEL_CHANGE_TOLD = Key("model_change_told", False)
MODEL_PAUSE = Key[Any]("model_pause", None)
EMBEDDING = Key[dict[str, Any]]("embedding", {})

REMOTES = Key[dict[str, str]]("remotes", {})
TEAM_BINDINGS = Key[dict[str, dict[str, Any]]]("team_bindings", {})
"""By team id, the fields of a `Team` that its table has no column for."""
TEAMS_MENTIONED = Key[list[str]]("teams_mentioned", [])
"""The teams of which a session's start has said that they have memories for an unbound project."""
LESSONS_OFFERED = Key[list[str]]("lessons_offered", [])
"""The ids of the lessons that went to a team, or that the user keeps to themselves."""
PURGES_FOLLOWED = Key("purges_followed", 0)
"""How many purges had been synced when their copies in the trash were last looked for."""
SETTINGS_BEFORE_ATTACH = Key[dict[str, str]]("settings_before_attach", {})
"""The values of the settings that `attach` has narrowed to fit its key."""
PUSHED_TO_HUB = Key("pushed_to_hub", 0.0)
SERVED_AT = Key("served_at", "")
HISTORY_READ = Key("history_read", False)
"""Whether `learn` has read the history of all projects once."""
CAPTURES_KEPT = Key[list[str]]("captures_kept", [])
"""The ids of the captured memories that the user has looked at and kept."""
CAPTURES_GIVING_WAY = Key[dict[str, str]]("captures_giving_way", {})
"""The ids of captures, by those of the held memories that are to replace them."""
CONSOLE_FOLDER = Key("console_folder", "")
CONSOLE_PATH = Key("console_path", "")

# In archive.db.
TURNS_ERASED = Key[dict[str, int]]("turns_erased", {})
VECTOR_MODEL = Key("model", "")
TEXT_GENERATION = Key("generation", "")
