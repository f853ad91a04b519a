"""A guard's pattern is taken as it was meant, or refused."""

import pytest

from fleet_memory.core.call_patterns import read_patterns
from fleet_memory.core.tool_calls import ToolCall

FORCE, BOTH = ["git push --force"], ["git push --force", "git push -f"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("git push --force, git push -f", BOTH),
        ("git push --force,git push -f", BOTH),
        ("git push --force and git push -f", BOTH),
        ("git push --force or git push -f", BOTH),
        ("git push --force，git push -f", BOTH),
        ("- git push --force\r\n- git push -f\r\n", BOTH),
        ("never `git push --force` or `git push -f`.", BOTH),
        ("'git push --force', \"git push -f\"", BOTH),
        ("git push {--force,-f}", BOTH),
        ("`git push --force`", FORCE),
        ("```sh\n$ git push --force\n```", FORCE),
        ("“git push —force”", FORCE),
        ("$ git  push\u00a0--force", FORCE),
        ("git push --force <remote> [branch] ...", FORCE),
        ("git push --force.", FORCE),
        ("Bash(git push --force:*)", FORCE),
        ("Edit(migrations/**)", ["migrations/**"]),
        ("*.{pem,key}, .env", ["*.pem", "*.key", ".env"]),
        ("cargo build --features=a,b", ["cargo build --features=a,b"]),
        ("psql -c 'drop a, b'", ["psql -c 'drop a, b'"]),
        ("app/[id]/page.tsx", ["app/[id]/page.tsx"]),
        ("git add .", ["git add ."]),
        ("rm -rf *", ["rm -rf *"]),
    ],
)
def test_what_people_type(typed, meant):
    assert read_patterns([typed]) == meant
    assert read_patterns(meant) == meant


def test_a_stored_pattern_or_a_trigger_of_such_a_form_fits_too():
    assert ToolCall.of_command("git push -f", "/p", "/p").matches(
        "`git push --force`, `git push -f`"
    )


def test_the_answer_shows_what_it_stops_and_offers_the_other_spelling(world):
    world.save("rule")
    said = world.run("guard", "rule", "$ git push --force", "migrations/").output
    assert "it stops `git push --force` and a call on the file migrations/file." in said
    assert "fleet-memory guard rule 'git push --force' migrations/ 'git push -f'" in said.replace(
        '"', "'"
    )
    assert "No program here is named force" in world.run("guard", "rule", "force push").output
    said = world.run("guard", "rule", ", ".join(BOTH)).output
    assert "no longer stops force push" in said and "does not stop" not in said
    for typed in (
        "git push.*--force",
        "^git push",
        "git push (--force|-f)",
        "never git push --force",
        "Force pushes",
        "git push to main",
        "git push --force/-f",
        "--force",
        "git fetch && git reset --hard",
    ):
        assert typed[:8] in world.refused("guard", "rule", "--", typed)
    assert world.ok("guard")["guards"][0]["patterns"] == BOTH
