"""What was marked `<private>` is masked wherever it recurs in that conversation."""

import pytest

from support.agent_transcripts import Codex
from support.transcripts import ClaudeSession

PROMPT = "Connect to the reports database. <private>the staging password is marmalade</private>"
ACCOUNT = "Use my test account bob@acme.com for the staging server"


def test_the_brief_the_log_and_later_prompts_mask_it(on_world):
    world = on_world
    session = ClaudeSession(world, first_prompt=PROMPT)
    session.reply("I will use marmalade on staging.")
    world.ok("conversations")
    session.prompt("Try Marmalade once more.")
    session.use("TodoWrite", todos=[{"content": "Rotate marmalade", "status": "pending"}])
    call = session.use("Bash", command="dbshell -uapp -pmarmalade reports")
    session.result(call, "denied: app/marmalade", failed=True)
    brief = world.ok("handoff")["brief"]
    for kept in ("dbshell -uapp [private] reports", "Rotate [private]", "[private] on staging."):
        assert kept in brief
    session.use("WebFetch", url="https://marmalade.example.org/")
    session.reply("It refuses marmalade.")
    assert "It refuses [private]." in world.run("conversations", "read", "s1").output
    assert b"armalade" not in brief.encode() + world.stored_bytes()


@pytest.mark.parametrize("evidence", ["hook", "transcript"])
def test_it_is_not_saved_or_captured(on_world, evidence):
    world, session = on_world, ClaudeSession(on_world, first_prompt="")
    if evidence == "hook":
        session.hook("UserPromptSubmit", prompt=PROMPT)
    else:
        session.prompt(PROMPT)
    assert "<private>" in session.save("login", "Sign in with marmalade.")
    assert session.save("reports", "The staging password is in the vault.").startswith("Saved")
    session.stops()
    session.types("Remember that we sign in with marmalade.")
    assert "marked as private" in session.stops()
    assert world.names() == ["reports"] and b"marmalade" not in world.stored_bytes()


def test_an_aside_blocks_only_its_own_words_which_the_refusal_names(on_world):
    session = ClaudeSession(on_world)
    session.types(f"Fix it. <private>{ACCOUNT}</private>")
    assert session.save("port", "Use the dev server on port 3000.").startswith("Saved")
    assert session.save("docs", "Docs are at docs.example.com").startswith("Saved")
    assert "Leave out: acme, bob, com." in session.save("login", "The server knows bob@acme.com")
    assert b"acme" not in on_world.stored_bytes()


def test_it_reaches_subagents_forks_and_titles_but_no_other_conversation(on_world, talk):
    world, session = on_world, talk("s1", "Is marmalade still valid?", "Who knows.", source=None)
    world.ok("conversations")
    session.prompt(PROMPT)
    session.record("user", "Sign in with marmalade.", session.subagent_file)
    session.record("assistant", "Signed in with marmalade.", session.subagent_file)
    Codex(world, "origin").turn(PROMPT, "Fine.")
    Codex(world, "fork", forked_from_id="origin").turn("Use marmalade.", "Using marmalade.")
    world.ok("worker", "now")
    assert len(world.ok("conversations", "--include-automation")["conversations"]) == 4
    assert b"marmalade" not in world.stored_bytes()
    talk("s2", "A recipe for marmalade?", "Oranges.", source=None)
    assert "marmalade" in world.run("conversations", "read", "s2").output


def test_each_telling_part_is_masked(on_world, talk):
    letter = (
        "The board met on the third floor and talked at length over lunch, and it was agreed that "
        "Okonkwo will leave the company after the audit, with a payment of 48000 in total."
    )
    cases = [
        ("p@ss-w0rd!x9", "I typed 'p@ss-w0rd!x9' twice", "typed '[private]' twice"),
        ("Zx81Quartz", "echo AZx81Quartz77, please", "echo [private], please"),
        ("4821", "So 4821 fails on port 48210", "So [private] fails on port 48210"),
        ("correct horse battery staple", "It has horse in it", "It has [private] in it"),
        ("合言葉", "その合言葉です", "その[private]です"),
        ("The customer is Acme Quokka", "Added QuokkaClient, not Client", "[private], not Client"),
        ("AcmeQuokka", "It is for Quokka now", "for [private] now"),
        ("salary 185000", "That is $185,000 a year, not 10,000", "is [private] a year, not 10,000"),
        ("salary 185,000", "That is 185000, not 10,000", "is [private], not 10,000"),
        (ACCOUNT, "Test bob@acme.com on github.com/a/b", "Test [private] on github.com/a/b"),
        (f"I have lymphoma. {letter}", "Sorry about the lymphoma", "about the [private]"),
        (letter, "Set OKONKWO_URL first", "Set [private] first"),
        (letter, "Lunch for Okonkwo: 48000", "Lunch for [private]: [private]"),
        (letter, "They leave the company after an audit", "the [private] after an [private]"),
    ]
    for number, (private, reply, _) in enumerate(cases):
        talk(f"s{number}", f"Note <private>{private}</private>", reply, source=None)
    for number, (_, _, masked) in enumerate(cases):
        assert masked in on_world.run("conversations", "read", f"s{number}").output
