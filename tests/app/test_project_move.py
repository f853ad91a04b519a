"""All that belongs to a project goes along when it moves."""

from support.devices import bare_remote
from support.transcripts import ClaudeSession


def test_held_changes_suggestions_and_bindings_move_too(on_world):
    world, new = on_world, on_world.repo("work/shop")
    world.save("ports", "The port is 80.")
    session = ClaudeSession(world)
    session.types("No, always use pnpm here, never npm.")
    session.stops()
    world.ok("config", "set", "approval", "always")
    world.mcp().save("held")
    world.mcp().ok("memory_patch", name="ports", edits=[{"old": "80", "new": "81"}])
    world.ok("teams", "join", "platform", "--remote", bare_remote(world), "--as", "me")
    world.ok("teams", "bind", "platform")
    world.ok("projects", "bind", "storefront")
    preview = world.run("projects", "move", world.cwd, new, "--dry-run").output
    assert f"From shop ({world.cwd}) to shop ({new})." in preview
    assert "2 held changes, 1 suggestion, the binding to the team platform" in preview
    world.ok("projects", "move", world.cwd, new)
    waiting = world.ok("review")
    world.ok(
        "review", "approve", *(each["id"] for each in waiting["held"] + waiting["suggestions"])
    )
    assert len(world.names(cwd=new)) == 3 and world.names() == []
    assert world.ok("show", "ports", cwd=new)["body"] == "The port is 81."
    assert world.save("oncall", None, "--scope", "team", cwd=new)["scope"] == "team"
    assert world.save("shared", cwd=new)["project"] == "storefront"
