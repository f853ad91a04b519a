from support.browser import expect
from support.transcripts import ClaudeSession
from support.world import write


def test_an_answer_cites_sources_that_open_and_spares_excluded_projects(
    on_world, console, chat_server
):
    world, private = on_world, on_world.repo("private")
    world.save("queue", "We dropped redis for postgres.")
    world.save("hidden", "The redis of an excluded project.", cwd=private)
    world.ok("projects", "exclude", cwd=private)
    world.ok("documents", "add", "--text", "# Handbook\nNever restart redis.")
    ClaudeSession(world, first_prompt="Is redis still used?").prompt("Thanks.")
    console.go("/ask").fill(question="why redis")
    console.press("Ask")
    console.sees("No model is set", "We dropped redis")
    write(
        world.store / "config.toml",
        f'remember_conversations = false\nmodel = "{chat_server.url}#small"',
    )
    chat_server.answer = {"answer": "It was **dropped** [1], see [2, 3] and [9]."}
    console.press("Ask")
    expect(console.main.locator("article")).to_have_text("It was dropped [1], see [2][3] and.")
    assert "excluded project" not in str(chat_server.requests)
    answer = console.page.url
    for number, text in enumerate(["for postgres", "Never restart redis", "still used?"], 1):
        console.go(answer).press(f"[{number}]")
        console.page.locator(":target a").click()
        expect(console.main.locator("article, .turn").first).to_contain_text(text)
    assert len(chat_server.requests) == 1


def test_the_pack_preview_is_what_the_command_gives(world, console):
    world.save("invoice-rounding", "Round invoice totals half to even.")
    world.save("avatars", "Pictures are cached.")
    prompt = "the invoice rounding is off by a cent"
    console.go("/ask").fill(question=prompt)
    console.field("folder").select_option(label="shop (~/repos)")
    console.press("Preview the pack")
    expected = world.ok("pack", prompt)["text"]
    assert "half to even" in expected
    expect(console.main.locator("pre")).to_have_text(expected)


def test_conversations_are_listed_searched_read_brought_in_and_forgotten(world, console):
    ClaudeSession(world, "old", source=None, first_prompt="Before the switch.").prompt("Bye.")
    world.ok("on", "--yes")
    session = ClaudeSession(world, first_prompt="Why the zeppelin?")
    session.reply("It floats.")
    session.save("airships")
    console.go("/sessions").lists("Why the zeppelin?")
    console.press("Bring in older ones…")
    console.sees("Claude Code: 1 transcript")
    console.press("Bring them in")
    console.sees("1 conversation came in", "Before the switch.")
    console.fill(q="floats")
    console.rows.filter(has_text="It floats.").click()
    console.press("Forget…")
    console.page.get_by_label("Also erase what its agent saved: airships").check()
    console.press("Erase")
    console.lists("Before the switch.")
    assert world.names() == []


def test_documents_are_added_searched_read_again_and_removed(world, console):
    path = write(world.home / "handbook/refunds.md", "# Refunds\nThey take a week.")
    console.go("/documents").sees("No documents yet")
    console.fill(location="~/handbook", text="both")
    console.press("Add")
    console.sees("or else paste text")
    console.fill(text="")
    console.press("Add")
    console.sees("handbook: 1 new")
    console.fill(text="Pasted words.", name="pasted")
    console.press("Add")
    console.lists("handbook", "pasted")
    write(path, "# Refunds\nThey take a fortnight.")
    console.rows.first.click()
    console.press("Read it again")
    console.sees("1 update")
    console.fill(q="fortnight")
    console.rows.filter(has_text="Refunds").click()
    expect(console.main.locator("article h3")).to_have_text("Refunds")
    console.press("← handbook")
    console.main.get_by_text("Remove this source").click()
    console.field("forget").check()
    console.press("Remove")
    console.lists("pasted")


def test_run_now_does_queued_work_and_nothing_that_the_settings_bar(world, console, chat_server):
    world.save("refunds", "See [[policy]].")
    write(world.store / "config.toml", f'auto_lint = true\nmodel = "{chat_server.url}#small"')
    console.go("/work").sees("1 queued")
    console.press("Run now", within="Upkeep")
    console.sees("Done: 1 finding")
    console.lacks("1 queued")
    assert world.ok("show", "refunds")["suspect"]
    console.press("Run now", within="Beliefs")
    console.sees("Nothing is queued")
    assert chat_server.requests == []


def test_plain_text_is_shown_as_written_and_a_hit_is_marked_in_view(world, console):
    filler = "".join(f"Paragraph {n} says little of note. " * 8 + "\n\n" for n in range(60))
    write(world.home / "docs/sums.txt", f"{filler}The zeppelin is 2*3*4 in __init__.py\n\n{filler}")
    write(
        world.home / "docs/guide.md", f"# Guide\n\n{filler}- The **dirigible** floats.\n\n{filler}"
    )
    world.ok("documents", "add", world.home / "docs")
    for word, text in (("zeppelin", "2*3*4 in __init__.py"), ("dirigible", "The dirigible floats")):
        console.go(f"/documents?q={word}").rows.first.click()
        expect(console.main.locator("mark, .marked", has_text=text)).to_be_visible()
        expect(console.main.locator("#passage")).to_be_in_viewport()


def test_a_hit_in_a_conversation_has_its_title_and_what_followed(on_world, console):
    session = ClaudeSession(on_world, first_prompt="Plan the launch.")
    for number in range(100):
        session.reply("Is the zeppelin ready?" if number == 20 else f"Answer {number}.")
        session.prompt(f"Question {number}.")
    console.go("/sessions?q=zeppelin").lists("Plan the launch.")
    console.rows.filter(has_text="shop · claude").click()
    expect(console.main.locator(":target")).to_contain_text("zeppelin")
    expect(console.main.locator(":target")).to_be_in_viewport()
    console.sees("Question 19.", "Answer 21.", "Question 49.")
    console.press("Later")
    expect(console.main.locator(".turn").first).to_contain_text("Answer 50.")


def test_with_no_model_the_fitting_passage_comes_first_under_its_name(world, console):
    for number in range(5):
        world.save(f"m{number}", f"The policy on topic {number}.")
    world.ok("documents", "add", "--text", "The refund policy takes a week.", "--name", "handbook")
    console.go("/ask").fill(question="refund policy week")
    console.press("Ask")
    expect(console.rows.locator(".name").first).to_have_text("[1] handbook")
    expect(console.rows).to_have_count(6)


def test_a_refusal_is_in_plain_words_at_its_field(world, console, chat_server):
    world.ok("documents", "add", "--text", "Words.", "--name", "taken")
    console.go("/documents").fill(location=str(write(world.home / "a.txt", "More.")), name="taken")
    console.press("Add")
    console.faults_field("name", "Another source is named taken. Choose another name.")
    write(world.store / "config.toml", f'model = "{chat_server.url}#small"')
    chat_server.answer = 402
    console.go("/ask").fill(question="words")
    console.press("Ask")
    console.sees("The server said 402: No credit left")
    console.lacks("{")


def test_an_original_conversation_is_offered_only_while_it_is_kept(on_world, console):
    session = ClaudeSession(on_world)
    session.save("airships")
    session.stops()
    memory = on_world.ok("show", "airships")
    on_world.ok("conversations", "sync")
    console.open(memory).sees("Original conversation")
    on_world.ok("conversations", "forget", "s1", "--yes")
    console.lacks("Original conversation")


def test_an_excluded_project_gets_no_pack_in_the_preview(world, console):
    world.save("style", "Round invoice totals half to even.", "--scope", "user")
    world.save("own")
    world.ok("projects", "exclude")
    assert world.ok("pack", "how to round invoice totals")["text"] == ""
    console.go("/ask").fill(question="how to round invoice totals")
    console.field("folder").select_option(index=1)
    console.press("Preview the pack")
    console.sees("The project is excluded")


def test_a_source_takes_a_new_name_and_looks_removed_once_it_is(world, console):
    write(world.home / "docs/a.md", "Zeppelins are slow.")
    for name in ("first", "second"):
        console.go("/documents").fill(location=str(world.home / "docs"), name=name)
        console.press("Add")
        console.lists(name)
    console.rows.first.click()
    expect(console.rows).to_have_count(1)
    console.main.get_by_text("Remove this source").click()
    console.press("Remove")
    console.rows.first.click()
    console.sees("You removed this source")
    console.press("Erase its documents for good")
    console.sees("No documents yet")
