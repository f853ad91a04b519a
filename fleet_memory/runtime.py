"""What a full command works with: the store, the settings, the plugins and the environment."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

from fleet_memory.adapters.machine import Machine
from fleet_memory.adapters.manager import Plugins
from fleet_memory.adapters.notes.adoption import adopt_earlier_imports
from fleet_memory.adapters.working_copies import find_working_copies
from fleet_memory.core.attention import Attention
from fleet_memory.core.errors import InvalidInput, is_disk_full, tolerating
from fleet_memory.core.settings import Settings, read_settings
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.home import Home, expand
from fleet_memory.store.index_entries import TO_ADOPT
from fleet_memory.store.principal import Principal
from fleet_memory.store.reconcile import reconcile
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import saved_settings


class Runtime:
    def __init__(
        self,
        home: Home,
        env: Mapping[str, str],
        cwd: Path | None,
        plugins: Plugins,
        *,
        create: bool = True,
        scan: bool = True,
    ) -> None:
        """Without `create`, a home that does not exist is not made. Without `scan`, the memory
        files are not searched for hand edits, which takes time in a large store."""
        self.home = home
        self.machine = Machine(env)
        self.cwd = cwd
        self.plugins = plugins
        self.attention: list[Attention] = list(plugins.problems)
        self.store = Store(home, create=create)
        try:
            self.settings = self._load_settings()
            with tolerating(is_disk_full):  # reading must go on
                self._publish()
                if scan:
                    reconcile(self.store)
                if self.store.db.get(TO_ADOPT) is not None:
                    adopt_earlier_imports(self.store, plugins.sources)
                if cwd:
                    self.store.projects.observe(find_checkout(cwd))
        except BaseException:
            self.store.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    def owner(self, thread: str = "") -> Principal:
        return Principal(find_checkout(self.cwd) if self.cwd else None, thread=thread)

    @cached_property
    def working_copies(self) -> list[Path]:
        roots = (expand(root, self.machine.env) for root in self.settings.repo_roots)
        here = [find_checkout(self.cwd).worktree] if self.cwd else []
        known = [*find_working_copies(roots), *self.store.projects.folders(), *here]
        return [folder for folder in dict.fromkeys(known) if os.path.isdir(folder)]

    def forget_working_copies(self) -> None:
        """For a long-lived process, which must see new clones."""
        self.__dict__.pop("working_copies", None)

    def reload_settings(self) -> None:
        self.attention = list(self.plugins.problems)
        self.settings = self._load_settings()
        self._publish()

    def _load_settings(self) -> Settings:
        try:
            return read_settings(self.home.config)
        except InvalidInput as error:
            self.attention.append(Attention("settings", f"{error} The last valid settings hold."))
            saved = saved_settings(self.store.db)
            return Settings(**{key: saved[key] for key in saved if key in Settings.model_fields})

    def _publish(self) -> None:
        """Save what hooks and servers need, since they load neither plugins nor pydantic."""
        db = self.store.db
        if saved_settings(db).get("model") != self.settings.model and db.get("model_pause"):
            db.put("model_pause", None)
        db.put("settings", self.settings.model_dump(mode="json"))
        dialects = {name: agent.dialect._asdict() for name, agent in self.plugins.agents.items()}
        db.put("guarded", [name for name, a in self.plugins.agents.items() if a.is_guarded])
        db.put("dialects", db.get("dialects", {}) | dialects)
