"""What an adapter registers with its agent: the server, the hooks and the note."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from fleet_memory.adapters.templates import render
from fleet_memory.adapters.versions import is_older
from fleet_memory.core import shell_text
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.hook_events import HookEvent
from fleet_memory.core.permissions import ACCESS_VARIABLE, Access
from fleet_memory.platform.home import LAUNCH_VARIABLE, Home
from fleet_memory.platform.launcher import PROGRAM_NAME, SHARED_FLAG, Launcher
from fleet_memory.platform.launcher_files import write_launcher_files

SERVER_NAME = "fleetmem"
HOOK_NAME = "fleet-memory"
_WITH_FRAME = 1.5
"""The factor by which an index can exceed its budget, once our tags and headings are added."""
_MOST_PARTS = 20


@dataclass(frozen=True)
class Wiring:
    """The server, hooks and instruction note that an adapter registers with its agent."""

    agent: str
    note: str
    """The fixed text for the agent's instruction file."""
    prefix: tuple[str, ...]
    options: tuple[str, ...]
    launch_id: str = ""
    server_name: str = SERVER_NAME
    access: Access = Access.WRITE
    """The access limit of a launch. `server_args` and `launch_env` carry it."""
    index_characters: int = 25_000
    subagent_characters: int = 8_000
    command_text: str = ""
    """The text for the file of the user's command, which a model reads only if our hook fails."""
    has_rules: bool = False
    """Whether the launch has deny rules, which its server reads from the launch's record."""
    rule_characters: int = 0
    agent_version: str = ""
    """The installed version, if the adapter names its `versions` and it could be found."""
    windows_shell: str = ""
    """The adapter's own."""
    _launcher: Launcher | None = None
    """What `prefix` starts on this system, for the commands that others read too."""

    def is_for_older_than(self, version: str) -> bool:
        return is_older(self.agent_version, version)

    @property
    def server_command(self) -> str:
        return self.prefix[0]

    @property
    def server_args(self) -> list[str]:
        launch = ["--launch", self.launch_id] if self.launch_id else []
        launch += ["--access", self.access.value] if self.is_limited else []
        if self._launcher and self.prefix == (PROGRAM_NAME,):
            launch += [*self._launcher.home_option, SHARED_FLAG]
        return [*self.prefix[1:], "mcp", "--agent", self.agent, *self.options, *launch]

    @property
    def server_entry(self) -> dict[str, Any]:
        """The `command` and `args` of the server, as MCP clients' configs have them."""
        return {"command": self.server_command, "args": self.server_args}

    @property
    def launch_env(self) -> dict[str, str]:
        """The variables that give servers and hooks the launch id and limit, if passed on."""
        limit = {ACCESS_VARIABLE: self.access.value} if self.is_limited else {}
        return ({LAUNCH_VARIABLE: self.launch_id} if self.launch_id else {}) | limit

    @property
    def is_limited(self) -> bool:
        return self.access is not Access.WRITE or self.has_rules

    @property
    def for_every_launch(self) -> Self:
        """The wiring for a file that launches share. `launch_env` must then carry the rest."""
        return replace(self, launch_id="", access=Access.WRITE, has_rules=False)

    def hook_arguments(self, event: str) -> list[str]:
        """Return the program and arguments of a hook, for a plugin that starts it itself."""
        return [*self.prefix, *self._hook_words(event, True, ())]

    def _hook_words(self, event: str, gives_index: bool, more: Sequence[str]) -> list[str]:
        return [
            "hook",
            self.agent,
            event,
            *self.options,
            *["--no-index"] * (not gives_index),
            *more,
        ]

    def hook_command(
        self, event: str, *, gives_index: bool = True, more: Sequence[str] = (), or_else: str = ""
    ) -> str:
        """Return the command line for a hook event, quoted for any shell.

        `more` are further arguments of the hook, and `or_else` is printed in place of no reply.
        """
        words = self._hook_words(event, gives_index, more)
        if self._launcher:
            return self._launcher.hook_line(words, self.windows_shell, or_else)
        return shell_text.join([*self.prefix, *words])

    def hook_group(
        self,
        event: str,
        *,
        gives_index: bool = True,
        per_second: int = 1,
        more: Sequence[str] = (),
        windows_key: str = "",
        is_named: bool = False,
    ) -> dict[str, Any]:
        """Return an item for `hooks.<event>`, in the shape that most agents share.

        `per_second` is 1000 for an agent whose timeout is in milliseconds. `windows_key` is the key
        under which an agent takes a command of its own for Windows. `is_named` is for an agent
        that takes a `name`, and shows the user the whole command without one.
        """
        commands = {"command": self.hook_command(event, gives_index=gives_index, more=more)}
        if windows_key and (own := self._launcher):
            words = self._hook_words(event, gives_index, more)
            commands = {"command": own.sh_line(words), windows_key: own.powershell_line(words)}
        if is_named:  # a launch's differs, since an agent may run only one hook of each name
            commands = {"name": " ".join((HOOK_NAME, *self.options)), **commands}
        # Agents keep their exit quick by capping this one's time.
        timeout = (3 if Dialect().event(event).ours is HookEvent.SESSION_END else 10) * per_second
        return {"hooks": [{"type": "command", **commands, "timeout": timeout}]}

    def split_hook_group(self, event: str, cap: int, windows_key: str = "") -> dict[str, Any]:
        """Return a `hook_group` split into enough hooks of `cap` characters for the whole text."""
        extra = {HookEvent.SESSION_START: 0, HookEvent.SUBAGENT_START: self.subagent_characters}
        if (ours := Dialect().event(event).ours) not in extra:
            return self.hook_group(event, windows_key=windows_key)
        characters = (self.index_characters + extra[ours]) * _WITH_FRAME
        characters += min(self.rule_characters, extra[ours] or self.rule_characters)
        parts = min(math.ceil(characters / cap), _MOST_PARTS)
        options = (("--part", f"{at + 1}/{parts}") for at in range(parts))
        groups = (self.hook_group(event, more=each, windows_key=windows_key) for each in options)
        slower = {"timeout": 20} if self.windows_shell else {}  # so many PowerShells start at once
        return {"hooks": [hook | slower for group in groups for hook in group["hooks"]]}


def wiring_for(agent: str, home: Home, user_home: Path | None) -> Wiring:
    """Build an agent's wiring. Omit `user_home` for a standalone launch, whose HOME may vary."""
    options = () if user_home else ("--standalone",)
    command_text, own = render("user_command.md.j2"), Launcher(home.root, user_home)
    about = (agent, instruction_note(), own.for_this_system, options)
    return Wiring(*about, command_text=command_text, _launcher=own)


def instruction_note() -> str:
    return render("instruction_note.md.j2", server=SERVER_NAME)


def write_launcher(home: Home, dialects: Mapping[str, Dialect]) -> None:
    notice = (
        "fleet-memory is switched on, but its program is gone, so this session has no memory. "
        "Install fleet-memory again. Then run `fleet-memory on`, or `fleet-memory off` to give "
        f"the agent its own memory back. Your memories are safe in {home.memories}."
    )
    replies = {
        f"{agent} {dialect.event(HookEvent.SESSION_START).name}": reply
        for agent, dialect in sorted(dialects.items())
        if (reply := dialect.replies.only_notice(notice))
    }
    write_launcher_files(home, replies, render)
