import re
import runpy
from pathlib import Path

import pytest
from typer.main import get_command

from fleet_memory.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_the_references_are_what_the_code_gives(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    for name, page in runpy.run_path(str(ROOT / "scripts/references.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == page(), "run `make references`"


def test_the_readme_lists_every_page():
    listed = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in listed] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_every_command_that_a_page_or_a_message_names_exists():
    sources = [*ROOT.glob("fleet_memory/**/*.py"), *ROOT.glob("templates/**/*.j2")]
    named = re.compile(
        r"(?:^ *|`|<code>|Example: )fleet-memory ([a-z][^`<\n#{\\\"]*)", re.MULTILINE
    )
    lines = {line for path in [*PAGES, *sources] for line in named.findall(path.read_text())}
    assert len(lines) > 100
    root = get_command(app)
    for line in lines:
        words = (
            re.sub("'.*?'", "", line).partition(" -- ")[0].replace("[", "").replace("]", "").split()
        )
        command = root.commands.get(words[0])
        rest = iter(words[1:])
        while inner := getattr(command, "commands", None):
            command = inner.get(next(rest, "")) or next(iter(inner.values()))
        assert command or words[0] in ("is", "gives", "hook:", "worker:"), line
        known = {
            "--help",
            *(
                name
                for each in getattr(command, "params", ())
                for name in (*each.opts, *each.secondary_opts)
            ),
        }
        assert set(re.findall(r"(?<= )--[a-z-]+", " ".join(words))) <= known, line
