"""Messages name what to type, and say no more than their command is about."""

import re

from fleet_memory.mcp.cost import fixed_tokens


def test_a_taken_name_names_the_option(world):
    world.save("staging", "On 8443.")
    refusal = world.refused("save", "staging", "--description", "Port", "--body", "On 9443.")
    assert "save again with --revision 1." in refusal


def test_status_names_the_kind_to_review(world):
    world.save("staging", "See [[nowhere]].")
    assert (
        "1 stale memory. See `fleet-memory review`, or add --kind lint."
        in world.run("status").output
    )
    assert "lint (stale memories)" in world.refused("review", "--kind", "stale")


def test_uninstall_ends_with_what_is_left_to_do(on_world):
    on_world.save("staging")
    *_, state, closing = on_world.run("uninstall", "--yes").output.splitlines()
    assert state == "fleet-memory is off." and closing.endswith("can now be removed.")


def test_status_counts_the_tools_and_the_note(on_world):
    on_world.save("staging")
    (tokens,) = re.findall(r"tools and note \(about ([\d,]+)", on_world.run("status").output)
    assert abs(int(tokens.replace(",", "")) - fixed_tokens()) <= 50
