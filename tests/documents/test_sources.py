import contextlib
import io
import itertools
import socket
import threading
import time

import docx
import pytest

from fleet_memory.documents import collect, web
from support.credentials import fake_token
from support.site import Site
from support.world import kinds, statuses, write

PAGE = """<html><head><title>Refunds</title><script>SCRIPT()</script></head><body><nav>MENU</nav>
<h1>Refunds</h1><p>Refunds take
 <b>five</b> days.</p><p style="display: none">HIDDEN</p><!-- COMMENT --></body></html>"""


def pdf(text):
    stream = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R"
        "/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
    ]
    body, places = "%PDF-1.4\n", ""
    for number, each in enumerate(objects, 1):
        places += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    table = f"xref\n0 5\n0000000000 65535 f \n{places}trailer<</Size 5/Root 1 0 R>>"
    return f"{body}{table}\nstartxref\n{len(body)}\n%%EOF".encode()


def word_file(text):
    document, data = docx.Document(), io.BytesIO()
    document.add_heading("Title", 1)
    document.add_table(1, 2).rows[0].cells[1].text = text
    document.save(data)
    return data.getvalue()


def found(world, *args, **how):
    return [each["key"] for each in world.ok("documents", "search", *args, **how)["results"]]


def test_a_folder_of_every_format_with_what_cannot_be_read_named(world):
    files = {
        "a.md": "# A\nAardvark.",
        "deep/b.TXT": "Badger.\r\n".encode("utf-16"),
        "c.html": '<meta charset="windows-1252"><p>Caf\xe9 capybara</p>'.encode("cp1252"),
        "d.pdf": pdf("Dingo."),
        "e.docx": word_file("Echidna."),
        "key.md": f"Ferret {fake_token()}",
    }
    bad = {"cut.pdf": pdf("x")[:60], "zip.docx": b"PK", "empty.md": b"", "latin.txt": b"caf\xe9"}
    for name, data in (
        files | bad | {"x.png": b"", ".git/y.md": "Y", "node_modules/z.md": "Z"}
    ).items():
        write(world.home / "docs" / name, data)
    (world.home / "docs/out.md").symlink_to(write(world.home / "private.md", "Private."))
    result = world.ok("documents", "add", world.home / "docs")
    assert statuses(result) == dict.fromkeys(files, "new") | dict.fromkeys(
        [*bad, "out.md"], "invalid"
    )
    for name, word in zip(
        files, ["aardvark", "badger", "café", "dingo", "echidna", "ferret"], strict=True
    ):
        assert found(world, word) == [name]
    assert world.names("--all") == [] and fake_token().encode() not in world.stored_bytes()


def test_a_sync_follows_changes_and_stores_nothing_twice(world):
    docs = world.home / "docs"
    for name in ("same", "touched", "changed", "deleted"):
        write(docs / f"{name}.md", f"About {name}.")
    world.ok("documents", "add", docs)
    for name, text in (("touched", "touched"), ("changed", "altered"), ("copy", "same")):
        write(docs / f"{name}.md", f"About {text}.")
    (docs / "deleted.md").unlink()
    assert list(statuses(world.ok("documents", "sync")).items()) == [
        *(("changed.md", "update"), ("copy.md", "new"), ("same.md", "unchanged")),
        *(("touched.md", "unchanged"), ("deleted.md", "removed")),
    ]
    assert world.open_store().archive().one("SELECT count(*) FROM passages") == 3
    docs.rename(world.home / "unmounted")
    assert "is gone" in world.refused("documents", "sync", "docs")
    assert found(world, "altered") == ["changed.md"]


def test_pasted_text_and_a_file_and_removing_them(world):
    world.ok("documents", "add", "-", "--name", "pasted", stdin="A quokka.")
    world.ok("documents", "add", write(world.home / "one.md", "A wombat."), "--scope", "user")
    elsewhere = world.repo("other")
    assert [each["name"] for each in world.ok("documents", cwd=elsewhere)["sources"]] == ["one.md"]
    assert found(world, "quokka", cwd=elsewhere) == []
    world.ok("documents", "remove", "pasted")
    assert world.ok("documents", "show", "pasted", "text")["text"] == "A quokka."
    world.ok("documents", "remove", "pasted", "--forget")
    assert b"quokka" not in world.stored_bytes() and found(world, "wombat") == ["one.md"]


def test_a_web_page_gives_only_what_a_reader_sees(world, site):
    url = site.redirect("/old", site.page("/refunds", PAGE))
    name = world.ok("documents", "add", url)["name"]
    assert (
        world.ok("documents", "show", name, url)["text"] == "# Refunds\n\nRefunds take five days."
    )
    assert world.ok("documents", "add", site.page("/d", pdf("Dingo."), "application/pdf"))["items"]
    assert len(found(world, "dingo")) == 1


def test_a_feed_syncs_on_its_schedule_and_keeps_entries_that_have_left_it(world, site):
    linked = f"<title>One</title><link>{site.page('/one', PAGE)}</link>"
    source = world.ok("documents", "add", site.feed(linked), "--every", "1h")
    assert (source["kind"], found(world, "five days")) == ("feed", [f"{site.url}/one"])
    site.feed("<guid isPermaLink='false'>2</guid><description>&lt;p&gt;A wombat</description>")
    world.ok("worker", "wait")
    assert found(world, "wombat") == []
    archive = world.open_store().archive()
    archive.execute("UPDATE sources SET synced = synced - 3601")
    world.ok("worker", "wait")
    assert len(found(world, "wombat refunds")) == 2 and site.visits.count("/one") == 1
    site.pages.clear()
    archive.execute("UPDATE sources SET synced = synced - 3601")
    world.ok("worker", "wait")
    assert kinds(world.ok("status")) == ["documents"]


@pytest.mark.parametrize("how", ["local", "cloned"])
def test_a_git_repository_gives_its_committed_documents(world, how):
    repo = world.repo("handbook")

    def commit(name, text):
        write(repo / name, text)
        world.git(repo, "add", name)
        world.git(repo, "commit", "--quiet", "--message=docs")

    commit("guide/a.md", "Aardvark.")
    commit("code.py", "badger = 1")
    write(repo / "draft.md", "Not committed.")
    where = (repo, "--kind", "git") if how == "local" else (f"file://{repo}",)
    assert statuses(world.ok("documents", "add", *where)) == {"guide/a.md": "new"}
    commit("b.md", "Badger.")
    assert statuses(world.ok("documents", "sync")) == {"b.md": "new", "guide/a.md": "unchanged"}
    assert not list(world.root.glob("fleet-memory-*"))


def test_a_clone_has_a_size_limit_and_follows_no_redirect(world, site, monkeypatch):
    site.redirect("/a.git/info/refs?service=git-upload-pack", "/inner.git/info/refs?service=x")
    assert "cannot be cloned" in world.refused("documents", "add", f"{site.url}/a.git")
    assert len(site.visits) == 1
    monkeypatch.setattr(collect, "LARGEST_CLONE", 10)
    assert "over 10 bytes" in world.refused("documents", "add", f"file://{world.cwd}")


def test_a_fetch_has_limits_and_a_failed_add_leaves_no_source(world, site, monkeypatch):
    def dripping():
        while True:
            time.sleep(0.02)
            yield b"x"

    for url, cause in (
        (site.page("/big", lambda: itertools.repeat(b"x" * 1_000_000)), "over 20,971,520 bytes"),
        (site.redirect("/loop", "/loop"), "redirects more"),
        (site.redirect("/file", "file:///notes.txt"), "Only http"),
        (site.page("/image", b"x", "image/png"), "image/png"),
        (f"{site.url}/missing", "404"),
        (site.url.replace("//", "//me:pw@"), "password"),
        ("no such thing", "--text"),
    ):
        assert cause in world.refused("documents", "add", url)
    monkeypatch.setattr(web, "SECONDS", 0.2)
    assert "took over" in world.refused("documents", "add", site.page("/slow", dripping))
    assert world.ok("documents")["sources"] == []


def test_neither_a_redirect_nor_a_feed_entry_leads_from_public_to_private(world, site, monkeypatch):
    monkeypatch.setattr(web, "is_public", lambda address: address == "127.0.0.2")
    inner = site.page("/inner", "Internal.")
    try:
        public = Site("127.0.0.2")
    except OSError:
        pytest.skip("this system has only one loopback address")
    with public:
        assert "private" in world.refused("documents", "add", public.redirect("/go", inner))
        feed = public.feed(f"<link>{inner}</link>", f"<link>{public.url}/go</link>")
        assert set(statuses(world.ok("documents", "add", feed)).values()) == {"invalid"}
        assert "private" in world.refused(
            "documents", "add", site.redirect("/out", f"{public.url}/go")
        )
    assert "/inner" not in site.visits


@pytest.mark.parametrize(
    "address",
    [
        "10.0.0.1",
        "127.0.0.1",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "::1",
        "fe80::1%eth0",
        "fd00::1",
        "224.0.0.1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
def test_what_is_not_public(address):
    assert not web.is_public(address) and web.is_public("8.8.4.4")


def test_headers_that_drip_run_out_of_time_too(world, monkeypatch):
    def drip(listener):
        with listener.accept()[0] as line, contextlib.suppress(OSError):
            line.sendall(b"HTTP/1.1 200 OK\r\n")
            while True:
                line.sendall(b"X")
                time.sleep(0.02)

    monkeypatch.setattr(web, "SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        assert "took over" in world.refused("documents", "add", url)


def test_a_feed_with_impossible_characters_is_read(world, site):
    feed = site.feed("<title>Wombat &#xD83D;&#xDE00; &#99999999999;</title>")
    assert list(statuses(world.ok("documents", "add", feed)).values()) == ["new"]


def test_an_emptied_file_loses_its_text(world):
    file = write(world.home / "docs/a.md", "Aardvark.")
    world.ok("documents", "add", file.parent)
    file.write_text("")
    assert statuses(world.ok("documents", "sync")) == {"a.md": "removed"}
    assert found(world, "aardvark") == []
