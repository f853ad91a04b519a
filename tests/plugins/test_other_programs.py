import json

import pytest

from support import sources
from support.sources import arrows
from support.world import messages, statuses, write


def facts(world, *keys):
    return {m["name"]: tuple(m[key] for key in keys) for m in world.ok("list", "--all")}


def test_houston_keeps_pins_scopes_and_unescaped_descriptions(world):
    sources.houston(world)
    world.ok("import", "houston", cwd=world.repo("other"))
    assert facts(world, "project", "pinned", "type", "description") == {
        "short-answers": (None, True, "feedback", 'Say "done" last'),
        "build-folder": ("shop", False, "project", "Builds go to out\\new"),
    }


def test_a_pin_follows_the_source_only_when_it_changes_there(world):
    file = sources.houston(world).root / "global/m_20260110_k3m9qa.md"
    world.ok("import", "houston")
    world.ok("unpin", "short-answers")
    world.ok("import", "houston")
    assert not world.ok("show", "short-answers")["pinned"]
    world.ok("pin", "short-answers")
    file.write_text(file.read_text().replace("pinned: true\n", ""))
    assert statuses(world.ok("import", "houston"))["short-answers"] == "update"
    assert not world.ok("show", "short-answers")["pinned"]


def test_houston_notes_of_a_vanished_repository_wait_for_a_project(world):
    meta = sources.houston(world).root / "repos/0123456789abcdef/meta.json"
    meta.write_text(json.dumps({"root": str(world.home / "gone")}))
    assert statuses(world.ok("import", "houston"))["build-folder"] == "needs_confirmation"
    world.ok("import", "houston", "0123456789abcdef")
    assert world.ok("show", "build-folder")["project"] == "shop"


def test_omo_gives_only_committed_text_and_pins_what_it_injects(world):
    (world.cwd / "web").mkdir()
    source = sources.omo(world, world.cwd / "web")
    (source.root / "link.md").symlink_to(write(world.home / "private.md", "Private."))
    source.add("late", "Committed.")
    write(source.root / "reference/queues.md", "An edit that is not committed.")
    write(source.root / "draft.md", "Not even added.")
    assert statuses(world.ok("import", "omo", cwd=world.repo("other")))["link"] == "invalid"
    assert facts(world, "project", "pinned") == {
        "human": ("shop", True),
        "queues": ("shop", False),
        "late": ("shop", False),
    }
    assert world.ok("show", "queues")["body"].startswith("The orders queue")


def test_a_named_omo_agent_needs_a_scope(world):
    sources.omo(world, "reviewer")
    assert world.ok("import", "omo")["counts"] == {"needs_confirmation": 2}
    world.ok("import", "omo", "--scope", "user")
    assert world.names("--scope", "user") == ["human", "queues"]


def test_aside_gives_the_sections_under_current_and_nothing_else(world):
    root = sources.aside(world).root
    write(root / "agent/USER.md", "## Current\n### Me\nA briefing.\n")
    assert statuses(world.ok("import", "aside"))["shop: Launch"] == "needs_confirmation"
    assert facts(world, "scope", "body") == {
        "habits: Tabs": (
            "user",
            "Close research tabs when a task ends.\n\n#### Exception\n\nKeep pinned tabs.",
        ),
        "habits: Forms": ("user", "Never submit a form without asking."),
    }
    assert "1/agent, 1/projects" in world.refused("import", "aside", "1/episodic")


def test_asides_projects_need_a_project_scope(world):
    sources.aside(world)
    assert "needs project scope" in world.refused(
        "import", "aside", "1/projects", "--scope", "user"
    )
    assert "--scope project" in messages(world.ok("import", "aside", "1/projects"))
    world.ok("import", "aside", "1/projects", "--scope", "project")
    assert facts(world, "project") == {"shop: Launch": ("shop",)}


@pytest.mark.parametrize(
    ("page", "new", "reason"),
    [
        ("## Current\n### A\n" + "x" * 16_384 + "\n### B\n" + "é" * 8_193, 1, "16 KiB"),
        ("## Current\n### A\nok\n## History\n" + "x\n" * 131_072, 0, "262,144"),
        (
            "## Current\n" + "".join(f"### S{n}\nFact {n}\n" for n in range(129)),
            128,
            "128 sections",
        ),
        ("## Now\n### A\nFact\n", 0, "no `## Current`"),
        ("## Current\n- A fact\n", 0, "no `###`"),
    ],
    ids=["section", "page", "folder", "no current", "no sections"],
)
def test_what_exceeds_asides_limits_or_layout_is_invalid(world, page, new, reason):
    write(world.home / ".aside/u/2/memory/people/page.md", page)
    result = world.ok("import", "aside", "2/people")
    assert (result["counts"].get("new", 0), result["counts"]["invalid"]) == (new, 1)
    assert reason in messages(result)


def test_a_knowledge_graph_comes_with_facts_types_and_relations(world):
    world.ok(*sources.knowledge_graph(world).args)
    checkout = world.ok("show", "Checkout")
    assert checkout["body"] == "- Takes card payments\n- Runs in the Zürich region"
    assert checkout["type"] == "service"
    assert arrows(world, "Checkout") == {("writes_to", "Orders DB")}
    assert arrows(world, "Payments team") == {("owns", "Checkout")}


def test_links_follow_the_source_and_keep_changes_made_here(world):
    source = sources.knowledge_graph(world)
    file = source.args[-1]
    world.ok(*source.args)
    world.ok("patch", "Payments team", "--unlink", "Checkout")
    world.ok("patch", "Checkout", "--link", "Payments team")
    file.write_text(file.read_text().replace("writes_to", "reads"))
    for how in (("--dry-run",), ()):
        assert world.ok(*source.args, *how)["counts"] == {"update": 1, "unchanged": 2}
    assert arrows(world, "Checkout") == {("reads", "Orders DB"), ("related", "Payments team")}
    assert arrows(world, "Payments team") == set()


def test_a_bad_line_of_a_graph_spoils_only_itself(world):
    source = sources.knowledge_graph(world)
    odd = {"type": "relation", "from": "Checkout", "to": "Fraud API", "relationType": "calls"}
    lines = ['{"type": "entity", "na', "[1]", json.dumps(odd), json.dumps(odd | {"from": "Nobody"})]
    source.args[-1].write_text(source.args[-1].read_text() + "\n".join(lines))
    result = world.ok(*source.args)
    assert result["counts"] == {"new": 3, "invalid": 3}
    assert "Line 6 is not JSON" in messages(result)
    assert world.ok("show", "Checkout")["body"].endswith("- calls [[Fraud API]]")


def test_a_graph_may_be_one_json_value_and_an_empty_file_is_named(world):
    source = sources.knowledge_graph(world)
    records = [json.loads(line) for line in source.args[-1].read_text().splitlines()]
    for whole in (records, {"entities": records[:3], "relations": records[3:]}):
        source.args[-1].write_text(json.dumps(whole, indent=2))
        assert world.ok(*source.args, "--dry-run")["counts"] == {"new": 3}
    source.args[-1].write_text("")
    assert "It is empty" in world.refused(*source.args)


def test_a_forgotten_fact_does_not_return_under_a_new_heading_with_more_text(world):
    page = world.home / ".aside/u/1/memory/people/guest.md"
    write(page, "## Current\n### Diet\nHas a peanut allergy.\n")
    world.ok("import", "aside")
    world.ok("forget", "guest: Diet")
    write(page, "## Current\n### Health\nHas a peanut allergy.\nRuns every morning.\n")
    assert world.ok("import", "aside")["counts"] == {"forgotten": 1}


def test_half_an_emoji_in_a_name_spoils_only_its_entity(world):
    source = sources.knowledge_graph(world)
    source.add("a\ud83d", "Cut short.")
    assert world.ok(*source.args)["counts"] == {"new": 3, "invalid": 1}
