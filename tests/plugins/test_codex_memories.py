import re

import pytest

from support import sources
from support.world import messages, statuses, tree, write


def scopes(world):
    return {memory["name"]: memory["project"] for memory in world.ok("list", "--all")}


def test_groups_and_notes_go_to_the_project_they_name_and_raw_material_stays_out(world):
    sources.codex(world)
    world.ok("import", "codex", cwd=world.repo("other"))
    assert scopes(world) == {
        "Shop checkout": "shop",
        "shop-port": "shop",
        "Writing commit messages": None,
        "Kiosk firmware": None,
        "metric-units": None,
    }
    group = world.ok("show", "Shop checkout")
    assert group["description"] == "Payment and basket work in the shop."
    assert group["body"].endswith("make currencies\n```")
    assert "C:\\work\\kiosk" in world.ok("show", "Kiosk firmware")["body"]


def test_two_paths_or_the_home_folder_name_no_project(world):
    source = sources.codex(world)
    source.add("Both", "applies_to: cwd=$HOME and $HOME/repos/shop; reuse_rule=x")
    source.add("Home", "applies_to: cwd=$HOME; reuse_rule=y")
    world.ok("import", "codex")
    assert (scopes(world)["Both"], scopes(world)["Home"]) == (None, None)


def test_a_retitled_group_is_the_same_memory_and_stays_forgotten(world):
    file = sources.codex(world).root / "MEMORY.md"
    world.ok("import", "codex")
    memory = world.ok("show", "Shop checkout")
    file.write_text(file.read_text().replace("Shop checkout", "Basket").replace("first.", "soon."))
    assert statuses(world.ok("import", "codex"))["Basket"] == "update"
    assert world.ok("show", "Basket")["id"] == memory["id"]
    world.ok("forget", "Basket")
    text = file.read_text().replace("Basket", "Till").replace("soon.", "early.")
    file.write_text(f"{text}\n# Task Group: Mail\n\n## Reusable knowledge\n\n- Mail is batched.\n")
    found = statuses(world.ok("import", "codex"))
    assert (found["Till"], found["Mail"]) == ("forgotten", "new")


def test_an_unknown_layout_is_reported(world):
    write(world.codex / "memories/MEMORY.md", "# Notes\n\n- Something else entirely.\n")
    write(world.codex / "memories_v2/memory_summary.md", "v2\n")
    result = world.ok("import", "codex")
    assert result["counts"] == {"invalid": 2}
    assert messages(result).count("Unknown layout") == 2


def test_the_switch_neither_imports_nor_writes_them(world):
    root = sources.codex(world).root
    before = tree(root)
    assert "fleet-memory import codex" in messages(world.ok("on", "--yes"))
    assert world.names("--all") == []
    world.save("tabs")
    world.ok("off", "--yes")
    assert tree(root) == before


def test_export_writes_ad_hoc_notes_once_and_never_takes_them_back_in(world):
    root = sources.codex(world).root
    world.ok("import", "codex")
    before = tree(root)
    world.save("Übung: tabs", "Use tabs.")
    world.save("tone", "Be brief.", "--scope", "user")
    world.save("scratch", "For now.", "--scope", "thread", "--thread", "t1")
    assert "--yes" in world.refused("export", "codex")
    assert world.ok("export", "codex", "--yes")["counts"] == {"new": 2, "unchanged": 5}
    added = {name: data for name, data in tree(root).items() if before.get(name) != data}
    pattern = r"extensions/ad_hoc/notes/\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-([a-z0-9-]+)\.md"
    texts = {re.fullmatch(pattern, name)[1]: data.decode() for name, data in added.items()}
    assert set(texts) == {"ubung-tabs", "tone"}
    assert (
        f"cwd={world.cwd};" in texts["ubung-tabs"].replace("\\\\", "\\")
        and "cwd" not in texts["tone"]
    )
    assert world.ok("export", "codex", "--yes")["counts"] == {"unchanged": 7}
    assert world.ok("import", "codex")["counts"] == {"unchanged": 7}
    world.ok("import", "codex", "--home", world.home / "second")
    assert world.ok("show", "Übung: tabs", "--home", world.home / "second")["project"] == "shop"
    world.ok("forget", "tone")
    world.ok("export", "codex", "--yes")
    assert b"Be brief" not in b"".join(filter(None, tree(root).values()))


def test_namesakes_of_two_projects_stay_apart(world):
    world.repo("blog")
    file = world.codex / "memories/MEMORY.md"
    group = "# Task Group: Fixes\napplies_to: cwd=~/repos/{0}\n\n- About the {0}.\n"
    write(file, group.format("shop"))
    world.ok("import", "codex")
    write(file, group.format("blog") + group.format("shop"))
    assert world.ok("import", "codex")["counts"] == {"new": 1, "unchanged": 1}
    assert all(m["project"] in m["body"] for m in world.ok("list", "--all"))


@pytest.mark.parametrize(
    ("after", "project"),
    [("/gone", "shop"), (" (main checkout)", "shop"), (", reuse_rule=x", "shop"), (", /b", None)],
)
def test_a_cwd_is_read_as_models_write_it(world, after, project):
    write(
        world.codex / "memories/MEMORY.md", f"# Task Group: G\napplies_to: cwd={world.cwd}{after}"
    )
    world.ok("import", "codex")
    assert scopes(world) == {"G": project}


MERGED = """# Task Group: Style

scope: How code is indented.
applies_to: cwd=anywhere; reuse_rule=always

## Task 1: Record the indentation, success

### rollout_summary_files

- extensions/ad_hoc/notes/2031-01-31T10-00-00-tabs.md (cwd=anywhere)

### keywords

- tabs, indentation

## User preferences

- The user indents with tabs. [Task 1] [ad-hoc note]

## Reusable knowledge

- Tabs also hold for Makefiles. [Task 1]

# Task Group: Mail

scope: Sending mail.

## Task 1: Batch the mail, success

### rollout_summary_files

- rollout_summaries/mail.md (cwd=anywhere)

## User preferences

- Mail code is indented with tabs,
  like the rest. [Task 1] [ad-hoc note]

## Reusable knowledge

- Mail is batched. [Task 1]
"""


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_what_codex_merged_from_an_exported_note_does_not_come_back(world, is_forgotten):
    world.install_codex()
    file = write(world.codex / "memories/MEMORY.md", "v1\n")
    world.save("tabs", "Use tabs.", "--scope", "user")
    world.ok("export", "codex", "--yes")
    write(file, MERGED)
    if is_forgotten:
        world.ok("forget", "tabs")
        world.ok("export", "codex", "--yes")
    world.ok("import", "codex")
    assert set(scopes(world)) == {"Mail"} | (set() if is_forgotten else {"tabs"})
    body = world.ok("show", "Mail")["body"]
    assert body.endswith(
        "mail.md (cwd=anywhere)\n\n## Reusable knowledge\n\n- Mail is batched. [Task 1]"
    )
