"""Each refusal comes under a cap on memory and on processor time, which no load can disturb."""

import io
import subprocess
import sys
import zipfile
import zlib

import docx
import pytest

from support.world import PROGRAM, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limits")
MEGABYTES, SECONDS = 300, 4
ALIASES = ", ".join(f"&a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]" for n in range(9))
BOMB = f"---\nname: bomb\ndescription: d\nagents: [{ALIASES}]\ntags: [{ALIASES}]\n---\nText.\n"


def capped(world, *args, stdin=subprocess.DEVNULL):
    resource = pytest.importorskip("resource", reason="a process cannot be limited")

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEGABYTES * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS,) * 2)

    done = subprocess.run(
        [*PROGRAM, *map(str, args)],
        cwd=world.cwd,
        env=world.env,
        stdin=stdin,
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr[-500:]
    return done.stdout + done.stderr


def word_file(paragraphs, characters, around="{}"):
    empty, packed = io.BytesIO(), io.BytesIO()
    docx.Document().save(empty)
    text = f"<w:p><w:r><w:t>{'word ' * (characters // 5)}</w:t></w:r></w:p>" * paragraphs
    text = around.format(text)
    with zipfile.ZipFile(empty) as old, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<w:body>", f"<w:body>{text}".encode()))
    return packed.getvalue()


def pdf_file(line, lines):
    stream = zlib.compress(b"BT /F 9 Tf " + line * lines + b"ET")
    parts = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F<</Subtype/Type1>>>>>>>>",
        b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(stream), stream),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(parts, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\nstartxref\n0\n%%EOF"


@pytest.mark.slow
def test_nested_yaml_aliases(world):
    world.save("fine")
    write(world.store / "memories/user/bomb.md", BOMB)
    assert "5 YAML aliases" in capped(world, "status")
    write(world.root / "notes/bomb.md", BOMB.replace("agents", "aliases"))
    write(world.root / "notes/other.md", "Another note.")
    assert "5 YAML aliases" in capped(world, "import", "markdown", world.root / "notes")
    assert world.names() == ["fine", "other"]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("long.docx", lambda: word_file(100_000, 80)),
        ("one-paragraph.docx", lambda: word_file(1, 8_000_000)),
        ("many-tags.docx", lambda: word_file(1_000_000, 5)),
        ("many-paragraphs.docx", lambda: word_file(300_000, 5)),
        ("lines.pdf", lambda: pdf_file(b"(A line of text) Tj T*\n", 1_000_000)),
        ("huge.pdf", lambda: pdf_file(b"(A line of text) Tj T*\n", 5_000_000)),
        ("tags.html", lambda: b"<p>a</p>" * 2_000_000),
    ],
)
@pytest.mark.slow
def test_documents_that_unpack_to_too_much(world, name, make):
    assert "over the limit of" in capped(
        world, "documents", "add", write(world.root / name, make())
    )


@pytest.mark.slow
def test_a_long_valid_word_file_is_read_within_the_same_caps(world):
    file = write(world.root / "manual.docx", word_file(10_000, 60))
    assert "1 new" in capped(world, "documents", "add", file)


@pytest.mark.parametrize(
    "command", ["save n --description=d --body=-", "documents add -", "documents add --text=-"]
)
@pytest.mark.quick_first(1)
def test_endless_input(world, command):
    with open("/dev/zero", "rb") as endless:
        assert "over the limit of" in capped(world, *command.split(), stdin=endless)


@pytest.mark.slow
def test_too_many_documents(world):
    for number in range(20_500):
        write(world.root / f"many/{number // 500}/{number}.md", f"Document {number}.")
    assert "over 20,000 documents" in capped(world, "documents", "add", world.root / "many")


def test_a_cell_that_spans_many_columns_is_read_once(world):
    cell = '<w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val="5000"/></w:tcPr>{}</w:tc></w:tr></w:tbl>'
    file = write(world.root / "wide.docx", word_file(1, 100_000, cell))
    assert "1 new" in capped(world, "documents", "add", file)


@pytest.mark.parametrize("start", ["", "[&a x, *a, "])
@pytest.mark.quick_first(1)
def test_deeply_nested_front_matter(world, start):
    write(world.root / "notes/deep.md", f"---\ntags: {start}{'[' * 30_000}\n---\nText.\n")
    assert "30 nested brackets" in capped(world, "import", "markdown", world.root / "notes")
