"""No text breaks the readers of commands, paths and errors, and none hides what came before it."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet_memory.core import paths, shell_text
from fleet_memory.core.command_errors import cause_of
from fleet_memory.core.command_shapes import calls_in
from fleet_memory.core.shell import parse_line, possible_paths, split_in
from fleet_memory.core.windows_commands import as_posix, scripts_of
from support.fuzzing import fuzzed, made_of

pytestmark = [pytest.mark.slow, pytest.mark.fuzz]

SIGNS = [*"\"'`$(){};|&<>#\n =-*%^@,/“", "$(", "@'\n", "\n'@", "<#", "#>", "2>&1", "<<EOF\n"]
NAMES = ["cd", "rm", "del", "cmd", "pwsh", "iex", "sh", "eval", "findstr", "ls", "popd", "a.exe"]
FLAGS = ["/c", "/s", "/c:", "-c", "-e", "-Recurse", "-Force:$false", "-Value", "-C", "$env:A"]
LINES = made_of(*SIGNS, *(f"{each} " for each in NAMES + FLAGS), "%A%", "$A=", "C:\\a")
WORDS = st.lists(made_of(*SIGNS, "a", most=5), max_size=4)
PARTS = ["/", "\\", ".", "..", "a", "B", "c:", "C:\\", "\\\\", "?", "unc", "~", " ", "%41"]
PATHS = made_of(*PARTS, most=7)
ROOTS = st.sampled_from(["/work/shop", "C:\\Work\\shop", "d:/shop", "\\\\nas\\work\\shop"])


@fuzzed()
@given(st.sampled_from(["sh", "powershell", "cmd"]), LINES)
def test_a_scripts_first_command_stands_whatever_follows(syntax, rest):
    commands, _ = split_in(syntax, f"git push --force\n{rest}")
    assert ["git", "push", "--force"] in [each.words for each in commands]


@fuzzed(cost=2)
@given(LINES, st.booleans())
def test_a_removal_is_seen_whatever_follows(rest, on_windows):
    first = "Remove-Item -Recurse build" if on_windows else "sudo rm -r build"
    line = parse_line(f"{first}\n{rest}", on_windows)
    assert ["rm", "-r", "build"] in [run.words[:3] for run in line.runs]
    assert all(run.words for run in line.runs)
    assert all(word for each in line.commands for _, word in possible_paths(each))


@fuzzed()
@given(WORDS)
def test_words_that_we_quote_read_back_the_same(words):
    words = ["tool", *filter(None, words)]
    joined = {"sh": shell_text.join(words), "powershell": shell_text.join_for_powershell(words)}
    for syntax, line in joined.items():
        assert [each.words for each in split_in(syntax, line)[0]] == [words]
    assert shell_text.expand_variables(joined["sh"], {"a": "filled in"}) == joined["sh"]


@fuzzed()
@given(st.sampled_from(NAMES), st.lists(st.sampled_from(FLAGS) | PATHS, max_size=5))
def test_a_command_of_windows_keeps_its_first_operand(name, rest):
    twin = as_posix([name, "build", *rest], on_windows=True)
    assert twin[0] and twin[1] == "build"
    assert all(syntax in ("cmd", "powershell") for _, syntax in scripts_of([name, *rest]))


@fuzzed()
@given(LINES)
def test_an_encoded_script_is_read_as_it_was_written(script):
    encoded = base64.b64encode(script.encode("utf-16-le")).decode()
    assert list(scripts_of(["pwsh", "-NoProfile", "-enc", encoded])) == [(script, "powershell")]


@fuzzed()
@given(PATHS, ROOTS)
def test_a_path_has_one_spelling(path, root):
    assert paths.slashed(paths.slashed(path)) == paths.slashed(path)
    assert paths.server_of(paths.slashed(path)) == paths.server_of(path)
    whole = paths.resolve(path, root)
    if paths.is_absolute(whole):  # `c:a` is from a folder that only that drive knows
        assert paths.resolve(whole, root) == whole
    assert "/" not in paths.program_name(paths.of_file_url(f"file://{path}"))


@fuzzed()
@given(st.lists(made_of("a", "B", " a", "%", most=3).map("x{}x".format), min_size=1), ROOTS)
def test_a_path_below_a_root_is_found_again_from_it(names, root):
    below = "/".join(name.replace("\\", "") for name in names)
    whole = paths.resolve(below, root)
    assert paths.from_root(whole, root) == paths.without_root(whole, root) == below


CALLS = made_of(*SIGNS, "git ", "add ", "npm ", "run ", "--x ", "-y ", "a/b ", "c=1 ", "!", most=9)
ERRORS = made_of(
    *("command not found", "unknown option ", "missing script ", "No module named ", "usage: "),
    *("no such file", "no matches found:", "read-only variable", "error", "hook denied", "\\!"),
    *("git", "npm", "add", "--x", "-- y", "a/b", "c", "planted", "\x1b[31m", *":\n '`*"),
    "paths are ignored by one of your .gitignore files:\n",
    most=9,
)


@fuzzed()
@given(st.sampled_from(["", "git add a/b ", "npm run c --x "]), CALLS, ERRORS, ROOTS)
def test_an_error_only_chooses_among_the_commands_own_words(start, rest, error, folder):
    line = start + rest
    if cause := cause_of(line, error, folder):
        assert cause.call in calls_in(line, folder) and cause.key
        assert cause.subject in " ".join([line, *cause.call.runner, *cause.call.words])
