import re

import pytest

from fleet_memory.plugin import NoteFile, NoteStore, Profile, Scope
from fleet_memory.testing import AdapterConformance
from fleet_memory_claude import Claude
from fleet_memory_claude.stores import slug
from fleet_memory_codex import Codex
from fleet_memory_copilot import Copilot
from fleet_memory_cursor import Cursor
from fleet_memory_gemini import Gemini
from fleet_memory_lcpp import LlamaCpp
from fleet_memory_muse import Muse
from fleet_memory_opencode import Opencode
from fleet_memory_pi import Pi
from fleet_memory_qwen import Qwen
from support.isolation import ON_WINDOWS
from support.world import fake_program, write


class TestClaude(AdapterConformance):
    agent = Claude()

    def install(self, home):
        write(home / ".claude/settings.json", '{"model": "m"}')

    def add_note(self, home, working_copy, text):
        return bool(write(home / ".claude/projects" / slug(working_copy) / "memory/a.md", text))


class TestCodex(AdapterConformance):
    agent = Codex()

    def install(self, home):
        write(home / ".codex/config.toml", 'model = "m"')


class TestMuse(AdapterConformance):
    agent = Muse()

    def install(self, home):
        write(home / ".local/bin/muse", "").chmod(0o755)

    def add_note(self, home, working_copy, text):
        return bool(write(working_copy / ".agents/memory/a.md", text))


class TestCursor(AdapterConformance):
    agent = Cursor()

    def install(self, home):
        (home / ".cursor").mkdir()


class TestGemini(AdapterConformance):
    agent = Gemini()

    def install(self, home):
        write(home / ".gemini/settings.json", '{\n  // mine\n  "theme": "x",\n}')

    def add_note(self, home, working_copy, text):
        write(home / ".gemini/tmp/id/.project_root", str(working_copy))
        return bool(write(home / ".gemini/tmp/id/memory/a.md", text))


class TestQwen(AdapterConformance):
    agent = Qwen()

    def install(self, home):
        (home / ".qwen").mkdir()

    def add_note(self, home, working_copy, text):
        name = re.sub("[^A-Za-z0-9]", "-", str(working_copy))
        name = name.lower() if ON_WINDOWS else name
        return bool(write(home / ".qwen/projects" / name / "memory/a.md", text))


class TestCopilot(AdapterConformance):
    agent = Copilot()

    def install(self, home):
        (home / ".copilot").mkdir()


class TestOpencode(AdapterConformance):
    agent = Opencode()

    def install(self, home):
        (home / ".config/opencode").mkdir(parents=True)


class TestPi(AdapterConformance):
    agent = Pi()

    def install(self, home):
        (home / ".pi/agent").mkdir(parents=True)


class TestLlamaCpp(AdapterConformance):
    agent = LlamaCpp()

    def install(self, home):
        fake_program(home / "bin/llama-cli")


class OneFolder(Cursor):
    """It keeps the same notes for every project."""

    name = "one-folder"
    writes_back = True

    def profile(self, machine):
        return Profile(machine.home / ".one-folder", machine.home)

    def note_stores(self, profile, folders):
        return [NoteStore(profile.root / "notes", scope=Scope.USER, loaded=True)]

    def render_note(self, note, existing):
        return note.with_front_matter(existing)


@pytest.mark.parametrize("has_a_note", [True, False])
def test_an_adapter_with_only_a_user_store_passes(tmp_path, has_a_note):
    class Suite(AdapterConformance):
        agent = OneFolder()

        def install(self, home):
            (home / ".one-folder").mkdir()

        def add_note(self, home, working_copy, text):
            return has_a_note and bool(write(home / ".one-folder/notes/a.md", text))

    Suite().test_its_notes_come_in_once_and_go_back_only_if_it_says_so(tmp_path)


class Careless(Cursor):
    name = "careless"

    def profile(self, machine):
        return Profile(machine.home / ".careless", machine.home)

    def config_edits(self, profile, wiring):
        write(profile.root / "litter", "")
        return [NoteFile(profile.root / "NOTES.md", f"See {profile.root}")]


@pytest.mark.parametrize(
    "check",
    [
        "test_the_adapter_itself_writes_nothing",
        "test_on_on_off_gives_back_every_byte",
        "test_its_entries_name_no_path_of_this_machine",
    ],
)
def test_the_suite_fails_a_careless_adapter(tmp_path, check):
    class Suite(AdapterConformance):
        agent = Careless()

        def install(self, home):
            (home / ".careless").mkdir()

    with pytest.raises(AssertionError):
        getattr(Suite(), check)(tmp_path)
