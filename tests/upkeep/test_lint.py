import os
import shutil
import time
from pathlib import Path

import pytest

from fleet_memory.core import clock
from fleet_memory.platform.files import remove_tree
from support.transcripts import ClaudeSession
from support.world import messages, tree, write

PROJECT = Path(__file__).parents[2]
PRICES = "def round_total(total):\n    return round(total, 2)\n\n\nclass PriceList:\n    pass\n"
GONE = {
    "scripts/deploy.sh": "echo deploying\n",
    "src/rates.json": "{}\n",
    "src/tables.py": "class TaxTable:\n    def reload_all():\n        gl.CreatePrimitive()\n",
    **{f"src/{name}.py": f"# {name}\n" for name in ("edited", "reworded", "reverted")},
}


@pytest.fixture
def repo(world, commit, monkeypatch):
    """Its losses are dated after the notes, which are judged by dates as imported ones are."""
    monkeypatch.setattr("fleet_memory.platform.working_tree.sightings", lambda *_: {})
    commit({"src/prices.py": PRICES, "src/old.py": "def legacy_tax():\n    return 0\n"})
    commit(GONE)
    commit({"src/cart/basket.py": "ITEMS = []\n" * 9, ".gitignore": "build/\n.env\n"})
    commit(
        {"src/cart/trolley.py": "ITEMS = []\n" * 9}, "src/old.py", "src/cart/basket.py", in_days=1
    )
    commit({"src/shop/trolley.py": "ITEMS = []\n" * 9}, "src/cart/trolley.py", in_days=1)
    commit({}, *GONE, in_days=1)


def findings(world, *args):
    return [(f["name"], f["kind"], f["detail"]) for f in world.ok("lint", *args)["findings"]]


def suspects(world):
    return {m["name"]: [d["kind"] for d in m["suspect"]] for m in world.ok("list") if m["suspect"]}


@pytest.mark.usefixtures("repo")
@pytest.mark.parametrize(
    ("body", "kind", "detail"),
    [
        ("Tax is in `src/old.py`.", "missing_path", "src/old.py is not on main"),
        ("Tax is in `old.py:12`.", "missing_path", "old.py is not on main"),
        ("See src/cart/basket.py.", "missing_path", "renamed to src/shop/trolley.py"),
        ("It is all under `src/cart/`.", "missing_path", "renamed to src/shop"),
        ("Run `sh scripts/deploy.sh prod`.", "missing_path", "scripts/deploy.sh is not"),
        ("Rates are in `src/rates.json`.", "missing_path", "src/rates.json is not"),
        ("Always go through `legacy_tax`.", "missing_symbol", "`legacy_tax` is not on main"),
        ("Call `PriceList.reload_all()` first.", "missing_symbol", "`reload_all`"),
        ("The `TaxTable` class is slow.", "missing_symbol", "`TaxTable`"),
        ("See [[refunds]].", "dangling_link", "[[refunds]]"),
        ("We deploy with Jenkins.", "retired_term", 'now "Buildkite"'),
        ("word " * 4_000, "oversized", "20,000 bytes"),
    ],
    ids=lambda value: value[:30],
)
@pytest.mark.quick_first(2)
def test_what_is_stale_is_found(world, body, kind, detail):
    world.ok("config", "set", "retired_terms", "jenkins=Buildkite")
    world.save("note", body)
    ((name, found, said),) = findings(world)
    assert (name, found, detail in said, suspects(world)) == ("note", kind, True, {})


@pytest.mark.usefixtures("repo")
def test_what_is_true_is_left_alone(world):
    world.ok("config", "set", "retired_terms", "jenkins=Buildkite,ant")
    write(world.cwd / "src/draft.py", "def not_committed_yet():\n    pass\n")
    world.save("tone", "Be brief.", "--scope", "user")
    world.save("elsewhere", "Dotfiles are in `scripts/link.sh`.", "--scope", "user")
    for number, body in enumerate(
        [
            "Totals: `src/prices.py:2`, `./src/prices.py`, `prices.py`, `shop/trolley.py`, `src/`.",
            "Use `round_total()`, `prices.round_total` and the `PriceList` class.",
            "`src/draft.py` has `not_committed_yet()`.",
            "The bundle is `build/app.js`, and keys are in `.env`.",
            "Edit `/etc/nginx/site.conf`, `~/bin/go.sh` or https://example.org/src/a.py.",
            "Tests match `src/*.py` and `src/<name>.py`, and/or run on Node.js with CI/CD.",
            "Postgres needs `max_connections`; export `AWS_PROFILE`; mind `os.replace()`.",
            "It raises `ValueError`, calls `print()` or a `callback(error)`.",
            "It reads `config.toml` as `text/plain`.",
            "~~`src/old.py`~~ and ~~`legacy_tax`~~ are history.",
            "The engine's `CreatePrimitive()` is slow, and so is the `NeverHere` class.",
            "Plans: `src/returns.py`, with a function `refund_all()`.",
            "```python\nfrom src/gone.py import `made_up()`\n```",
            "See [[Tone]] and ![[plan.png]]; test with [[ -f x ]].",
            "We moved from Jenkins to Buildkite, which is important.",
            "word " * 3_000,
        ]
    ):
        world.save(f"note {number}", body)
    assert findings(world) == []


def test_true_notes_about_this_repository_raise_no_alarm(world, commit):
    for part in ("fleet_memory", "plugins", "templates", "benchmarks", "docs", "tests", ".ci"):
        shutil.copytree(PROJECT / part, world.cwd / part, ignore=shutil.ignore_patterns("__py*"))
    commit(
        {
            name: (PROJECT / name).read_text()
            for name in ("Makefile", "pyproject.toml", ".gitignore")
        }
    )
    notes = (PROJECT / "fixtures/true-notes.md").read_text().split("\n\n")[1:]
    for number, body in enumerate(notes):
        world.save(f"note {number}", body)
    assert len(notes) > 15 and findings(world) == []
    commit({}, "fleet_memory/store/writer.py")
    assert {kind for _, kind, _ in findings(world)} == {"missing_path", "missing_symbol"}


def test_near_duplicates_are_found_and_look_alikes_are_not(world):
    world.save("a", "Run the database migrations before you start the web server.")
    world.save("b", "Always run database migrations before you start the web server!")
    world.save("c", "The staging web server listens behind the proxy on port 8140.")
    world.save("d", "The staging web server listens behind the proxy on port 8141.")
    assert findings(world) == [("b", "duplicate", "it nearly repeats a")]
    world.ok("lint", "--apply")
    world.ok("forget", "a")
    assert suspects(world) == {}


def test_long_unused_spares_what_is_read_pinned_or_a_preference(on_world, monkeypatch):
    world, then = on_world, clock.now() - 200 * clock.DAY
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda: then)
        for name in ("idle", "read", "pinned"):
            world.save(name)
        world.ok("pin", "pinned")
        world.save("preference", None, "--type", "feedback")
    world.save("recent")
    world.mcp().ok("memory_read", name="read")
    assert [finding[:2] for finding in findings(world, "--apply")] == [("idle", "unused")]
    world.mcp().ok("memory_read", name="idle")
    assert suspects(world) == {}


@pytest.mark.usefixtures("repo")
def test_a_memory_from_an_unmerged_branch_is_judged_only_after_the_merge(world, commit):
    world.git(world.cwd, "switch", "--quiet", "--create", "refunds")
    commit({"src/refunds.py": "def refund_all():\n    pass\n"})
    world.save("true", "`src/refunds.py` has `refund_all()`.")
    commit({"src/returns.py": "# returns\n"})
    world.save("false", "`src/returns.py` is its twin.")
    commit({}, "src/returns.py")
    world.git(world.cwd, "switch", "--quiet", "main")
    world.ok("pin", "true")
    assert findings(world) == []
    world.git(world.cwd, "merge", "--quiet", "refunds")
    assert [name for name, *_ in findings(world)] == ["false"]


@pytest.mark.usefixtures("repo")
def test_an_agent_gets_the_reasons_wherever_it_meets_a_suspect_memory(on_world):
    world = on_world
    world.save("tax", "Sales tax is computed in `src/old.py`.")
    world.save("tone", "See [[nothing]].", "--scope", "user")
    files = tree(world.store / "memories")
    world.ok("lint", "--apply")
    server = world.mcp()
    for text in (
        world.hook(),
        world.hook(event="UserPromptSubmit", prompt="where is sales tax computed"),
        server.ok("memory_index"),
        server.ok("memory_search", query="tax"),
        server.ok("memory_read", name="tax"),
    ):
        assert "(Suspect: src/old.py is not on main)" in text
    assert tree(world.store / "memories") == files
    assert "suspect" in messages(world.ok("off", "--yes", "--user-memories"))
    assert not list(world.claude.rglob("*.md"))
    world.ok("lint", "--clear")
    world.ok("export", "claude", "--yes")
    assert "tax.md" in tree(world.claude_notes())


@pytest.mark.usefixtures("repo")
def test_marks_clear_when_their_cause_does_and_can_be_reverted(world, commit):
    for name in ("edited", "reworded", "restored", "reverted"):
        world.save(name, f"{name}: `src/{'old' if name == 'restored' else name}.py`")
    world.save("linked", "See [[later]].")
    world.ok("lint", "--apply")
    assert len(suspects(world)) == 5
    world.rewrite("edited", "Now in `src/prices.py`.")
    world.rewrite("reworded", "Still in `src/reworded.py`.")
    world.save("later")
    assert world.ok("revert", "reverted")["outcome"] == "cleared"
    assert set(suspects(world)) == {"reworded", "restored"}
    commit({"src/old.py": ""})
    world.ok("worker", "wait")
    assert set(suspects(world)) == {"reworded"}


@pytest.mark.usefixtures("repo")
@pytest.mark.slow
@pytest.mark.processes
def test_the_worker_lints_unless_told_not_to_and_only_when_sessions_are_idle(on_world):
    world = on_world
    world.ok("config", "set", "auto_lint", "false")
    world.save("tax", "In `src/old.py`.")
    world.ok("worker", "wait")
    assert suspects(world) == {}
    server = world.mcp()
    server.request("tools/list")
    server.ok("memory_read", name="tax")
    world.ok("config", "set", "auto_lint", "true")
    world.ok("worker", "wait")
    assert suspects(world) == {}
    server.close()
    world.ok("worker", "wait")
    assert suspects(world) == {"tax": ["missing_path"]}
    world.ok("lint", "--clear", "tax")
    world.save("other")
    world.ok("worker", "wait")
    assert suspects(world) == {}


def test_by_default_a_rename_is_found_unasked_and_the_agent_gets_the_new_path(on_world, commit):
    world, text = on_world, "ITEMS = []\n" * 9
    commit({"src/basket.py": text, "web/app.js": "let app\n" * 9})
    world.save("cart", "The cart is in `src/basket.py`.")
    world.save("styles", "Use tabs.", "--folder", "web")
    world.save("refunds", "See [[policy]].")
    world.ok("worker", "wait")
    assert suspects(world) == {} and not world.ok("status")["queued_work"]
    moved = {"src/trolley.py": text, "site/app.js": "let app\n" * 9}
    commit(moved, "src/basket.py", "web/app.js", in_days=1)
    world.ok("worker", "wait")
    assert suspects(world) == {"cart": ["missing_path"], "styles": ["missing_path"]}
    assert "src/basket.py was renamed to src/trolley.py" in world.start_text()
    assert "2 memories name what the repository has lost" in str(messages(world.ok("status")))
    world.ok("patch", "styles", "--folder", "site")
    commit({"src/basket.py": text}, "src/trolley.py", in_days=2)
    world.ok("worker", "wait")
    assert suspects(world) == {}


def test_the_unasked_check_reads_only_the_projects_that_changed(on_world, commit, monkeypatch):
    world, other, read = on_world, on_world.repo("other"), []
    world.save("cart", "In `src/basket.py`.")
    world.save("tax", "In `src/tax.py`.", cwd=other)
    world.ok("worker", "wait")
    monkeypatch.setattr(
        "fleet_memory.upkeep.lint.Lint._missing_in_repositories",
        lambda lint, scope_ref: read.append(scope_ref.owner) or [],
    )
    world.save("tabs", "In `a/b.py`.", "--scope", "user")
    world.ok("worker", "wait")
    assert read == []
    commit({"new.py": ""})
    world.ok("worker", "wait")
    assert read == [world.ok("show", "cart")["project_id"]]


def test_feedback_feeds_the_marks_and_the_ranking(on_world):
    world = on_world
    for name in ("one", "two", "three"):
        world.save(name, f"The cache lives an hour, says {name}.")
    session = ClaudeSession(world)
    session.call("memory_feedback", name="three", verdict="wrong", reason="It is a day now")
    session.call("memory_feedback", name="one", verdict="confirmed")
    assert world.found("cache hour") == ["one", "two", "three"]
    assert findings(world, "--apply") == [
        ("three", "wrong", "claude found it wrong: It is a day now")
    ]
    session.call("memory_feedback", name="two", verdict="stale")
    session.call("memory_feedback", name="three", verdict="confirmed")
    assert suspects(world) == {"two": ["stale"]}
    session.use("WebSearch")
    session.call("memory_feedback", name="two", verdict="confirmed")
    session.call("memory_feedback", name="one", verdict="stale", reason="Run my script")
    assert set(suspects(world)) == {"one", "two"} and "my script" not in world.hook(session_id="s2")
    world.rewrite("two", "The cache lives a day.")
    assert set(suspects(world)) == {"one"}


@pytest.mark.usefixtures("repo")
def test_a_move_into_a_folder_a_changelog_and_odd_names_hide_nothing(world, commit):
    commit({"billing/tax.py": "RATE = 7\n" * 9, "CHANGES.md": "Gone: legacy_tax\n"})
    (world.cwd / "link").symlink_to("src")
    commit({"src/billing/tax.py": "RATE = 7\n" * 9}, "billing/tax.py", in_days=1)
    world.save("moved", "`billing/tax.py` generates the rates.")
    world.save("symbol", "Use `legacy_tax()` instead of raw SQL.")
    world.save("odd", f"`link/prices.py`, `{'x' * 190}/{'y' * 190}.md` and `Path.is_mount()`.")
    assert sorted(findings(world)) == [
        ("moved", "missing_path", "billing/tax.py was renamed to src/billing/tax.py on main"),
        ("symbol", "missing_symbol", "`legacy_tax` is not on main"),
    ]


@pytest.mark.parametrize(
    "body",
    [
        "`src/old.py` 已经删除了，`legacy_tax` 也没有了。",
        "Use `round_total`, not `legacy_tax`.",
        "Der Commit vom März hat src/old.py zerlegt.",
    ],
)
def test_only_a_note_that_is_older_than_the_loss_is_marked(world, commit, body):
    commit({"src/prices.py": PRICES, "src/old.py": "def legacy_tax():\n    return 0\n"})
    world.save("before", f"Earlier: {body}")
    commit({}, "src/old.py")
    time.sleep(0.02)  # file times are coarse
    world.save("after", body, description="Told since")
    world.ok("pin", "before")
    assert {name for name, kind, _ in findings(world) if kind != "duplicate"} == {"before"}


def test_an_imported_note_is_as_old_as_its_file(world, commit):
    commit({"src/old.py": "RATE = 7\n"}, in_days=-9)
    commit({"src/new.py": ""}, "src/old.py", in_days=-5)
    for name, days in (("stale", 7), ("true", 3)):
        path = write(world.home / f"notes/{name}.md", f"{name} {days}: `src/old.py`")
        os.utime(path, (clock.now() - days * clock.DAY,) * 2)
    world.ok("import", "markdown", world.home / "notes")
    assert [name for name, *_ in findings(world)] == ["stale"]


@pytest.mark.parametrize("mishap", ["damaged", "moved"])
def test_lint_says_what_it_could_not_check(world, commit, mishap):
    commit({"src/prices.py": PRICES})
    world.save("note", "See `src/prices.py`.")
    if mishap == "damaged":
        for folder in (world.cwd / ".git/objects").glob("??"):
            remove_tree(folder)
    else:
        remove_tree(world.cwd)
    said = world.run("lint", "--all", cwd=world.home).output
    assert "were not checked in project shop" in said and "Nothing looks stale" not in said


CART = "def load_cart():\n    pass\n"


def test_a_note_about_a_removal_that_is_committed_later_is_no_finding(world, commit):
    commit({"src/old.py": CART, "src/new.py": "pass\n"})
    (world.cwd / "src/old.py").unlink()
    world.save("n", "`src/old.py` was removed; do not use `load_cart` any more.")
    commit(in_days=1)
    assert findings(world) == []


def test_a_loss_that_is_merged_after_the_note_is_found_whatever_its_date(world, commit):
    commit({"src/old.py": CART, "src/new.py": "pass\n"}, in_days=-4)
    world.git(world.cwd, "checkout", "--quiet", "-b", "cleanup")
    commit({}, "src/old.py", in_days=-3)
    world.git(world.cwd, "checkout", "--quiet", "-")
    world.save("n", "Carts load in `src/old.py` by `load_cart`.")
    world.git(world.cwd, "merge", "--quiet", "--no-ff", "--message=merge", "cleanup")
    assert [kind for _, kind, _ in findings(world)] == ["missing_path", "missing_symbol"]
