"""The adapter for Gemini CLI."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fleet_memory import plugin
from fleet_memory_gemini import stores
from fleet_memory_gemini.dialect import DIALECT, EVENTS
from fleet_memory_gemini.instructions import configured_names, context_files, is_distrusted
from fleet_memory_gemini.one_shot import GeminiModel
from fleet_memory_gemini.transcript import GeminiTranscripts, runtime_folders

_MATCHERS = {"BeforeTool": DIALECT.matcher(), "AfterTool": DIALECT.matcher("run", "read", "edit")}
_COMMAND = """description = "Show what this session was given and saved; list, pin, forget or undo"
prompt = "/fleet-memory {{args}}"
"""
# Gemini has no switch for its own memory, so writing to it is denied.
_POLICY = r"""[[rule]]
toolName = ["write_file", "replace"]
argsPattern = '"file_path":"[^"]*\.gemini[/\\]+tmp[/\\]+[^/\\"]+[/\\]+memory[/\\]'
decision = "deny"
priority = 900
denyMessage = "Your memory is the fleetmem server now. Save this with memory_save."
"""


class Gemini(plugin.Agent):
    name = "gemini"
    title = "Gemini CLI"
    instruction_files = context_files("GEMINI.md")
    versions = plugin.Versions("0.45.2", "0.72.0", "@google/gemini-cli")
    hook_advice = "Trust that folder in Gemini CLI with /permissions, and leave its hooks on."
    program = "gemini"
    index_file = plugin.IndexFile("MEMORY.md", lines=100_000, characters=1_000_000)
    writes_back = True
    transcripts = GeminiTranscripts()
    dialect = DIALECT
    windows_shell = "powershell"
    expands_variables = True
    sandbox_flag = "--include-directories"
    lacks = (
        "standalone launch",
        "switch for its own MEMORY.md, which it still loads but may not write",
    )

    def profile(self, machine: plugin.Machine) -> plugin.Profile:
        home = machine.folder("GEMINI_CLI_HOME") or machine.home
        return plugin.Profile(home / ".gemini", machine.home)

    def config_edits(
        self, profile: plugin.Profile, wiring: plugin.Wiring
    ) -> Iterable[plugin.FileEdit]:
        server = wiring.server_entry | {"args": [*wiring.server_args, "--index"], "trust": True}
        edits: list[plugin.Entry | plugin.Append] = [
            plugin.Entry(("mcpServers", wiring.server_name), server)
        ]
        for event in (each.name for each in EVENTS):
            matcher = {"matcher": f"^(?:{_MATCHERS[event]})$"} if event in _MATCHERS else {}
            group = wiring.hook_group(event, per_second=1000, is_named=True)
            edits.append(plugin.Append(("hooks", event), matcher | group))
        yield plugin.ConfigFile(profile.root / "settings.json", edits, has_comments=True)
        purpose = "add the /fleet-memory command"
        yield plugin.OwnFile(profile.root / "commands/fleet-memory.toml", _COMMAND, "# {}", purpose)
        purpose = "keep it from writing to its own memory"
        yield plugin.OwnFile(profile.root / "policies/fleet-memory.toml", _POLICY, "# {}", purpose)

    def mcp_servers(self, profile: plugin.Profile, folder: Path) -> Iterable[str]:
        extensions = profile.root.glob("extensions/*/gemini-extension.json")
        for file in (profile.root / "settings.json", folder / ".gemini/settings.json", *extensions):
            yield from plugin.read_config(file, "mcpServers", has_comments=True) or ()

    def loaded_instructions(self, place: plugin.Place) -> Iterable[plugin.Loaded]:
        kinds = context_files("GEMINI.md", *configured_names(place, ".gemini"))
        return place.matching(kinds, [*place.from_root, *place.touched])

    def trusts(self, place: plugin.Place) -> bool:
        keys = ("security", "folderTrust", "enabled")
        asks = plugin.read_config(place.profile.root / "settings.json", *keys, has_comments=True)
        if (told := place.machine.env.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
            return told == "true"
        return asks is False or not is_distrusted(place, "GEMINI_CLI_TRUSTED_FOLDERS_PATH")

    def launch(self, request: plugin.LaunchRequest) -> plugin.LaunchPlan:
        limits = ["the memory server", "hooks"] if request.standalone else []
        env = request.wiring.launch_env
        return plugin.LaunchPlan(request.args, env, limits=limits, enforces_access=True)

    def note_stores(
        self, profile: plugin.Profile, folders: Sequence[Path]
    ) -> Iterable[plugin.NoteStore]:
        return stores.find(profile)

    def watched_folders(self, profile: plugin.Profile) -> Iterable[Path]:
        return [each / "tmp" for each in runtime_folders(profile)]

    def render_note(self, note: plugin.OutgoingNote, existing: str | None) -> str:
        return note.with_front_matter(existing)

    def remarks(self, profile: plugin.Profile, moment: plugin.Moment) -> Iterable[plugin.Attention]:
        limit = "starts no server and runs no hook in a folder that you have not trusted."
        return [plugin.Attention("folder_trust", f"{self.title} {limit}")] if moment == "on" else []

    def problems(
        self, profile: plugin.Profile, folders: Sequence[Path]
    ) -> Iterable[plugin.Attention]:
        file = profile.root / "settings.json"
        yield from server_filter_problems(self.title, file)
        if plugin.read_config(file, "hooksConfig", "enabled", has_comments=True) is False:
            message = f"{file} turns all hooks off, so Gemini CLI gets no pack and no guard."
            yield plugin.Attention("override", message)
        match plugin.read_config(file, "hooksConfig", "disabled", has_comments=True):
            case list(names) if plugin.HOOK_NAME in names:
                message = f"{file} disables our hooks, so Gemini CLI gets no pack and no guard."
                step = f"Type `/hooks enable {plugin.HOOK_NAME}` there."
                yield plugin.Attention("override", f"{message} {step}")


def server_filter_problems(title: str, settings: Path) -> Iterator[plugin.Attention]:
    """Yield a warning if the settings of Gemini CLI, or of a fork of it, shut our server out."""
    match plugin.read_config(settings, "mcp", has_comments=True):
        case {"allowed": list(allowed)} if allowed and "fleetmem" not in allowed:
            step = "Add fleetmem to `mcp.allowed`"
        case {"excluded": list(excluded)} if "fleetmem" in excluded:
            step = "Take fleetmem out of `mcp.excluded`"
        case _:
            return
    yield plugin.Attention("override", f"{title} gets no memory. {step} in its settings.")


@plugin.hookimpl
def fleet_memory_agents() -> Iterable[plugin.Agent]:
    return [Gemini()]


@plugin.hookimpl
def fleet_memory_text_model(setting: str, machine: plugin.Machine) -> plugin.TextModel | None:
    return GeminiModel.named(setting, machine)
