"""Arguments as models really send them, over stdio and over HTTP."""

import pytest

from support.served import serving

NOTE = {"name": "deploys", "description": "Preview first.", "body": "Preview first, always."}
PROJECT = "example.invalid/acme/shop"


@pytest.fixture(params=["stdio", "http"])
def call(request, on_world):
    """Gives whether a call worked, and its text."""
    world = on_world
    world.git(world.cwd, "remote", "add", "origin", f"https://{PROJECT}")
    world.save(NOTE["name"], NOTE["body"], description=NOTE["description"])
    if request.param == "stdio":
        server = world.mcp()
        yield lambda tool, **given: (not (r := server.call(tool, **given))[0], r[1])
        return
    world.ok("config", "set", "outside_access", "write")
    token = world.ok("tokens", "create", "ci", "--access", "write", "--conversations")["token"]

    def call(tool, **given):
        scope = {"scope": "project"} if tool == "memory_save" and not given.get("scope") else {}
        return served.call(token, tool, **given | scope, project=PROJECT)

    with serving(world) as served:
        yield call


def test_blanks_are_absent_and_text_is_read(world, call):
    plain = call("memory_search", query="preview")
    assert plain[0] and "deploys" in plain[1]
    for more in (
        {"thread": "", "source": " ", "folder": "null", "repository": None},
        {"among": "memories", "source": ""},
        {"scope": "", "type": "", "since": "", "limit": 0, "invented": []},
        {"limit": "3", "scope": "Project"},
        {"limit": 3.0},
        {"limit": "0"},
    ):
        assert call("memory_search", query="preview", **more) == plain, more
    assert call("memory_history", action="list", all_projects="true", page="", id="")[0]
    blank = {"old": "", "new": "", "link": "", "remove_fact": ""}
    for edits in ('[{"add_fact": "tag it"}]', {"add_fact": 42}, [blank | {"add_fact": "b"}, blank]):
        assert call("memory_patch", name="deploys", edits=edits, revision=0)[0]
    assert call("memory_patch", name="deploys", edits=[{"old": ", always", "new": ""}])[0]
    assert world.ok("show", "deploys")["body"].split() == "Preview first. - tag it - 42 - b".split()  # noqa: SIM905
    assert call("memory_save", **NOTE | {"name": "live"}, links=["deploys"], more="[]")[0]
    blanks = {"links": [], "more": [{"name": "", "description": "", "body": ""}], "type": ""}
    assert call("memory_save", **NOTE | {"name": "live", "body": "New."}, revision="1", **blanks)[0]
    assert len(world.ok("show", "live")["links"]) == 1


def test_what_has_no_plain_meaning_is_refused_with_advice(call):
    for given, advice in (
        ({"limit": "a few"}, "a whole number"),
        ({"limit": 2.5}, "a whole number"),
        ({"limit": True}, "a whole number"),
        ({"scope": "global"}, "one of user, project"),
        ({"top_k": 3}, "Known: query"),
    ):
        worked, text = call("memory_search", query="preview", **given)
        assert not worked and advice in text, text
    assert "JSON list" in call("memory_patch", name="deploys", edits="[{add_fact: x")[1]
    worked, text = call("memory_search", query="preview", among="all", source="nowhere")
    assert "nowhere" in text


@pytest.mark.quick_first(1)
def test_swallowed_arguments_are_refused_and_a_note_about_them_is_saved(world, call):
    for body in (
        'Be brief.</body>\n<parameter name="type">user',
        'Be brief.</parameter>\n<parameter name="type">user</parameter>\n</invoke>',
        "Be brief.</body>\n<type>feedback</type>",
        "Be brief.\n<parameter=revision>\n3",
        'Be brief.</body><parameter name="links">[{"target": "a b"}]',
        "Be brief.</parameter>\n</invoke>",
        "Be brief.\n</invoke>",
        "Be brief.</parameter>\n<scope>user</scope>",
        'Be brief. <parameter name="scope">user',
        'Be brief.</body>\n<parameter name="links">deploy rules',
        'Be brief.</parameter>\n<parameter name="name">style',
        'Be brief.</｜DSML｜parameter>\n<｜DSML｜parameter name="scope" string="true">user',
    ):
        worked, text = call("memory_save", name="style", description="Brief", body=body)
        assert not worked and "each argument on its own" in text, body
    swallowed = 'Brief</description>\n<parameter name="body">Be brief, please.'
    assert "swallowed" in call("memory_save", name="style", description=swallowed)[1]
    for body in ("A <private>B</private>", "A <private>B", 'A <private why="x">B</private>'):
        assert "private" in call("memory_save", **NOTE | {"body": body})[1]
    assert world.names() == ["deploys"]
    for number, body in enumerate(
        (
            'Models leak `</body><parameter name="type">user` at times.',
            '```\nx</body>\n<parameter name="type">user\n```',
            'A value that has </body><parameter name="type">user in it is a leaked call.',
            "The page ends with <body>x</body>",
            "A feed has <item><title>a</title><type>b</type></item>",
        )
    ):
        assert call("memory_save", name=f"n{number}", description="Markup", body=body)[0], body
