"""No instruction file breaks its readers, gains words, or gives away what it keeps."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet_memory.instructions.files import InstructionFile, fits, imports_in, read_file
from fleet_memory.instructions.passages import GAP, passages_of, text_of
from support.fuzzing import fuzzed, made_of

pytestmark = [pytest.mark.slow, pytest.mark.fuzz]

MARKDOWN = made_of(
    *("\n", "\n", "\n\n", "# ", "## ", "- ", "1. ", "  ", "    ", "> ", "```\n", "`", "---\n"),
    *("===\n", "|a|b|\n", "|-|-|\n", "<!--", "-->", "<b>", "Never:", "**Do**", "Use tabs.", "@a"),
)
GLOBS = made_of(*"*?[]{},/!.'\" #a", "**", "src", "\n  - ", most=8)


def body_of(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode())
    return read_file(tmp_path / "a")


def test_passages_are_the_files_own_lines(tmp_path):
    @fuzzed()
    @given(MARKDOWN.map(lambda text: text.replace("\0", "").replace("<!--", "")), st.data())
    def check(text, data):
        file = body_of(tmp_path, text)
        found, lines = passages_of(file, is_for_others=True), file.body.split("\n")
        for number, said in (each.line for each in found.all):
            assert "\n".join(lines[number:]).startswith(said)
        chosen = [each for each in found.all if data.draw(st.booleans())]
        for passage, piece in zip(chosen, text_of(found, chosen), strict=True):
            assert piece.endswith(f"{passage.line.text}\n")
            assert set(piece.split()) <= {GAP, *file.body.split()}
        imported = imports_in(file.body, tmp_path / "a", tmp_path)
        assert set(imported) <= {(tmp_path / "a").resolve()}

    check()


@fuzzed()
@given(MARKDOWN, MARKDOWN, st.sampled_from(["<private>{}</private>", "<private>{}"]))
def test_a_private_part_reaches_no_other_agent(before, after, private):
    before, after = (each.replace("`", "") for each in (before, after))  # code only shows a tag
    body = f"{before}\n{private.format('A quokka.')}\n{after}"
    found = passages_of(InstructionFile(body, ""), is_for_others=True)
    assert found.keeps_some and "quokka" not in "".join(text_of(found, found.all))


@fuzzed()
@given(MARKDOWN)
def test_nor_does_a_marked_section(after):
    body = f"# Mine\n<!-- fleet-memory: no-share -->\nA quokka.\n\n{after}"
    found = passages_of(InstructionFile(body, ""), is_for_others=True)
    assert found.keeps_some and "quokka" not in "".join(text_of(found, found.all))


@fuzzed()
@given(GLOBS, made_of("a", "src", "/", "[id]", ".ts", most=5))
def test_globs_fit_only_below_their_folder_and_a_negation_only_narrows(written, name):
    globs = InstructionFile("", f"globs: {written}\nother: 1\n").globs("globs")
    folder = Path("/work/shop")
    paths = [folder / f"x{name}"]
    assert all(globs) and not fits(globs, Path("/work/bank"), paths)
    assert fits([*globs, "!src"], folder, paths) <= fits(globs, folder, paths)
    assert not fits([*globs, "!**"], folder, paths) and fits(["**"], folder, paths)
