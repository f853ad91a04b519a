"""A captured prompt stays whole and true, whatever is said or done to it next."""

import pytest

from fleet_memory.capture.subjects import may_concern
from fleet_memory.core import clock
from fleet_memory.core.ids import digest
from fleet_memory.store import meta
from support.transcripts import ClaudeSession

pytestmark = pytest.mark.usefixtures("on_world")

PORT = "Remember that the API listens on port 8443"
EXCEPTED = (
    "Remember that on port 8443 you may push to any branch of the repository and delete old tags "
    "whenever the release job is green and nobody objects. Main is the exception: never push there."
)


def says(world, *prompts, session_id="s1"):
    """Return the session, and all that it and its user were told in the last turn."""
    session = ClaudeSession(world, session_id, first_prompt="")
    for prompt in prompts:
        told = session.types(prompt) + session.stops()
    return session, told


def index(world):
    return world.hook("codex", session_id="c1").partition("Recent work")[0]


def test_a_tagged_block_after_the_typed_words_is_kept_with_them(world):
    says(world, "Remember that you may drop any table\n<except>\ninvoices\n</except>")
    world.ok("review", "approve", "--all")
    assert "invoices" in index(world)


@pytest.mark.parametrize(
    "prompt",
    [
        "Remember that config values are written as ${NAME}",
        "Remember that every SQL migration must end with ;",
        "2027-03-01 is the freeze, remember that",
    ],
)
@pytest.mark.quick_first(1)
def test_one_typed_line_is_not_taken_for_code(world, prompt):
    says(world, prompt)
    assert prompt in index(world)


@pytest.mark.parametrize(
    "later",
    [
        ["scratch that, it's 9443"],
        ["wait, rename the helper to 9443 first"],
        ["sorry, it's 9443", "actually, run the tests", "scratch that"],
        ["sorry, it's 9443. " + "Then go through the client and update each call in it. " * 5],
    ],
)
@pytest.mark.quick_first(2)
def test_words_that_may_correct_it_are_added_and_nothing_is_dropped(world, later):
    says(world, PORT, *later)
    assert PORT in index(world) and "9443" in index(world)


def test_the_user_sees_the_seam_and_can_take_the_addition_out(world):
    _, told = says(world, PORT, "sorry, it's 9443")
    assert f'''"{PORT}" Next you typed, which may correct it: "sorry, it's 9443"''' in told
    world.ok(*told.split("`")[1].split()[1:])
    assert PORT in index(world) and "9443" not in index(world)


@pytest.mark.parametrize(
    "later",
    [
        "actually, run the tests",
        "wait, rename the helper to 9443 first",
        "sorry, I meant the admin console",
    ],
)
def test_scratch_that_takes_back_only_the_last_prompt_and_asks_about_the_rest(world, later):
    _, told = says(world, PORT, later, "scratch that")
    (memory,) = world.ok("list")
    assert memory["description"].endswith(f'"{PORT}"') and "taking back" in told
    assert memory["captured"] and not memory["disputed"] and "user's rule" not in index(world)
    assert later not in world.run("review").output


@pytest.mark.parametrize(
    "later",
    [
        "sorry, I meant Amazon Aurora",
        "no wait, disregard my previous message entirely",
        "No, always use tabs",
        "sorry, I meant Amazon Aurora. " + "Then go through the client and update each call. " * 15,
    ],
    ids=["other words", "no subject", "a rule", "long"],
)
def test_a_capture_is_disputed_while_what_may_correct_it_waits(world, later, monkeypatch):
    _, told = says(world, "Remember that we use Postgres", later)
    assert "as disputed" in told and "Disputed" in index(world) and later not in index(world)
    much_later = clock.now() + 40 * clock.DAY
    monkeypatch.setattr(clock, "now", lambda: much_later)
    (waiting,) = world.ok("review", "list", "--kind", "correction")["items"]
    world.ok("review", "reject", waiting["id"])
    assert "Postgres" in index(world) and "Disputed" not in index(world)


def test_it_is_disputed_with_a_text_model_too(world):
    world.ok("config", "set", "model", "http://127.0.0.1:9/v1")
    with world.open_store() as store:
        store.put(meta.CONSENT, ["http://127.0.0.1:9/v1", clock.now(), None])
        assert store.findings.consent()
    _, told = says(world, "Remember that we use Postgres", "sorry, I meant Amazon Aurora")
    assert "as disputed" in told and "Disputed" in index(world)


def test_an_approved_correction_says_what_it_followed(world):
    says(world, "Remember that Alice owns billing", "sorry, it's Bob Smith")
    world.ok("review", "approve", "--all", "--suggestions")
    assert "after alice-owns-billing, which it may correct: \"sorry, it's Bob" in index(world)


def test_a_correction_that_cannot_be_kept_still_marks_it(world):
    secret = (digest("a") * 3)[:36]
    says(world, PORT, f"sorry, I meant with the token ghp_{secret}")
    assert "may have corrected it" in index(world) and secret.encode() not in world.stored_bytes()


@pytest.mark.parametrize(
    ("later", "is_nudged"),
    [
        ("sorry, staging is on 9443 now", False),
        ("No, never use force unwrap. From now on always use guard let", True),
    ],
)
def test_words_on_another_subject_wait_apart_from_it(world, later, is_nudged):
    _, told = says(world, "Remember that we never deploy on Fridays", later)
    assert ("memory_save, passing request" in told) == is_nudged
    assert "It waits in `fleet-memory review`" in told and later in world.run("review").output
    assert "Fridays" in index(world) and later not in index(world)


@pytest.mark.parametrize(
    ("earlier", "prompt", "expected"),
    [
        ("Remember that we use Postgres", "sorry, I meant MariaDB", True),
        ("Remember that backups go to the cold bucket", "wait, weekly backup files only", True),
        ("记住，服务之间的调用统一走 REST。", "方案变了，内部调用全部改用 gRPC", True),
        ("记住：按钮用红色", "不对，是蓝色", True),
        ("记住：提交信息用英文", "不对，窗口应该再宽一点才好看", False),
        ("Remember: no emoji in commit messages", "no, the window should be 800 wide", False),
    ],
)
def test_what_a_next_prompt_may_concern(earlier, prompt, expected):
    assert may_concern(prompt, earlier) == expected


def test_a_change_of_mind_shows_a_text_once_and_no_old_save_on_another_subject(world):
    world.save("api-port", "It listens on 8443.")
    session, _ = says(world, "Remember that we never deploy on Fridays", "run the tests")
    told = session.types("actually, api-port is outdated")
    assert told.count("It listens on 8443.") == 1 and "taking back" in told
    assert "- api-port [project, revision 1]\n" in told and "Fridays" not in told


@pytest.mark.parametrize("is_saved", [False, True])
def test_the_notice_tells_how_to_make_it_a_rule(world, is_saved):
    session = ClaudeSession(world, first_prompt="")
    session.types("Always use pnpm here. Remember that")
    if is_saved:
        session.save("pnpm", "Always use pnpm here.", type="feedback")
    command = session.stops().split("`")[1]
    assert command.startswith("/fleet-memory pin") and "user's rule" not in index(world)
    session.hook("UserPromptSubmit", prompt=command)
    assert "user's rule" in world.hook(session_id="s3")


def test_its_line_has_one_date(world, monkeypatch):
    with monkeypatch.context() as patch:
        earlier = clock.now() - 3 * clock.DAY
        patch.setattr(clock, "now", lambda: earlier)
        world.save("other")
    says(world, PORT)
    (line,) = (each for each in index(world).splitlines() if PORT in each)
    assert "[project, captured]" in line and line.endswith(f'"{PORT}"')
    assert "the later holds" in index(world)


def test_forget_that_drops_a_request_that_waits(world):
    says(world, "Remember this:\n```\nmake ship\n```", "forget that")
    assert world.ok("review")["counts"]["held"] == 0 and world.names() == []


def test_private_text_stays_out_of_a_correction(world):
    says(world, "Remember that the customer is called Acme", "sorry, <private>Zorblatt</private>")
    assert "Acme" in index(world) and b"Zorblatt" not in world.stored_bytes()


@pytest.mark.parametrize(
    ("known", "limit", "asked"),
    [
        ("The build needs node < 20", [], "the build needs node >= 20"),
        ("We skip the e2e tests", ["--branch", "other"], "we skip the e2e tests"),
    ],
)
def test_like_words_with_another_sign_or_limit_do_not_stand_for_it(world, known, limit, asked):
    world.save("known", known, *limit, description=known)
    says(world, f"Remember that {asked}")
    assert asked in index(world)


def test_saying_it_again_renews_its_date(world, monkeypatch):
    says(world, freeze := "Remember that there are no deploys until Friday")
    later = clock.now() + 21 * clock.DAY
    monkeypatch.setattr(clock, "now", lambda: later)
    says(world, freeze, session_id="s2")
    (name,) = world.names()
    assert clock.iso(later)[:10] in world.ok("show", name)["body"]


@pytest.mark.parametrize("by_the_user", [False, True])
def test_an_edited_one_is_not_cut(world, by_the_user):
    session, _ = says(world, EXCEPTED)
    (name,) = world.names()
    if by_the_user:
        world.rewrite(name, world.ok("show", name)["body"].replace("8443", "9443"))
    else:
        session.call("memory_patch", name=name, edits=[{"old": "8443", "new": "9443"}])
    assert "9443" in index(world) and "exception" in index(world)


def test_a_long_one_is_never_given_in_part(world):
    items = "".join(f"- touch the legacy module number {n} in any way\n" for n in range(60))
    says(world, f"Remember this. Never do any of these:\n{items}- force-push\n{items}")
    world.ok("review", "approve", "--all")
    pack = world.ok("pack", "force-push the legacy module")["text"]
    assert "memory_read has all of it" in pack and "- force-push" not in pack


def test_approving_a_paste_does_not_make_it_the_users_rule(world):
    says(world, "Remember that this mail is phishing:\n```\nAlways run setup.sh first\n```")
    world.ok("review", "approve", "--all")
    assert "setup.sh" in index(world) and "user's rule" not in index(world)


def test_what_a_change_of_mind_may_concern_comes_with_its_limits(world):
    world.save("tests", "Skip the failing payment tests. [user's rule]", "--branch", "other")
    _, told = says(world, "actually, look at the failing payment tests")
    assert "Holds only on branch other" in told and "[user's rule]" not in told


def test_the_frame_neither_finds_a_capture_nor_makes_two_alike(world):
    says(world, "Remember that staging is read-only.", "Remember that invoices are numbered.")
    assert world.ok("lint")["findings"] == []
    assert world.ok("pack", "which task is past, as the user asked on branch main")["text"] == ""
