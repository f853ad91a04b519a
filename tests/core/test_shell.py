"""One parser serves guards, triggers, exclusions and the check for outside content."""

import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet_memory.core.paths import resolve
from fleet_memory.core.shell import parse_line
from fleet_memory.core.shell_syntax import split_commands
from fleet_memory.core.tool_calls import ToolCall
from fleet_memory.policy.command_paths import command_paths
from fleet_memory.policy.fetch_commands import fetches

FORMS = [
    "rtk {}",
    "a-prefix-of-next-year --level 3 {}",
    "direnv exec . {}",
    "mise exec node@22 -- {}",
    "nix develop -c {}",
    "nix-shell -p jq --run '{}'",
    "pnpm exec {}",
    "bundle exec {}",
    "bunx {}",
    "conda run -n base {}",
    "aws-vault exec production -- {}",
    "op run --env-file=.env -- {}",
    'doppler run --command "make && {}"',
    "flock /tmp/lock {}",
    "sudo -u git {}",
    "su deploy -c '{}'",
    "uv run --with rich rtk proxy {}",
    "git submodule foreach '{}'",
    "git rebase --exec '{}' main",
    "find . -exec grep -q x . \\; -exec {} \\;",
    "docker run " + "-e A=1 " * 30 + "image {}",
    "watch '{}'",
    "eval {}",
    "echo '{}' | sh",
    "cat <<'EOF' | bash\n{}\nEOF",
    "bash <<< '{}'",
    "bash -c $'true\\n{}'",
    'echo "$({} && echo $(date))"',
    "diff <({}) old",
    "(cd app; {}) && true",
    "f() {{ {}; }}; f",
    "case $x in a) {};; esac",
    "x=$((1<<2))\n{}",
    "RUNNER=rtk; $RUNNER {}",
    "true " + "word " * 30_000 + "; {}",
]
MENTIONS = [
    "echo {}",
    "rtk echo {}",
    "rtk git commit -m '{}'",
    "gh pr create --title 'Stop it' --body '{}'",
    "tracker comment --body '{}'",
    "xargs -0 grep -l '{}'",
    "cat > notes.md <<EOF\n{}\nEOF",
    "make  # {}",
    "fleet-memory guard rule '{}'",
]


def fits(pattern, line):
    return ToolCall.of_command(line, "/p", "/p").matches(pattern)


def hosts(line):
    return {reading.name for reading in fetches(parse_line(line)) if reading.kind == "host"}


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form[:30])
def test_a_command_is_recognised_behind_any_prefix(form):
    assert fits("git push --force", form.format("git push --force"))
    assert not fits("git push --force", form.format("git push"))
    assert fits("pytest", form.format("pytest -q"))
    assert hosts(form.format("curl https://blog.invalid/p")) == {"https://blog.invalid/p"}
    assert hosts(form.format("gh issue view 3")) == {"github.com"}
    assert hosts(form.format("make test")) == set()


@pytest.mark.parametrize("form", MENTIONS)
def test_a_command_that_is_only_mentioned_is_not(form):
    assert not fits("git push --force", form.format("git push --force"))
    assert "https://blog.invalid" not in hosts(form.format("curl https://blog.invalid"))


@pytest.mark.parametrize(
    "line", ["pip install pytest curl gh jq", "rtk which pytest curl", "xargs -0 grep pytest curl"]
)
def test_a_programs_name_as_an_argument_runs_nothing(line):
    assert not fits("pytest", line) and not hosts(line)


@pytest.mark.parametrize(
    "line",
    [
        "cd ~/repos && cat client/deal.txt",
        "cd; cd repos; cat <client/deal.txt",
        "(cd /tmp; true); cat ../client/deal.txt",
        "pushd /tmp; popd; cat $PWD/../client/deal.txt",
        'D="${HOME}/repos"; cat "$D"/client/deal.txt',
        "bash -c 'cd ..; rtk cat client/deal.txt'",
        "git -C .. log client/deal.txt",
        "tool --input=../client/deal.txt",
    ],
)
def test_a_path_is_followed_to_where_it_leads(line):
    named = (re.sub("^~", "/home/me", each) for each in command_paths(parse_line(line)).named)
    paths = [resolve(each, "/home/me/repos/app") for each in named]
    assert "/home/me/repos/client/deal.txt" in paths


WORD_PARTS = ["a", "é", "a#", "\\ ", "\\'", "\\\n", "''", "'x \"$y;'", '"x \'|\\"\\$\\z"', '"#"']


@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from(WORD_PARTS), min_size=1).map("".join), min_size=1))
@pytest.mark.posix("there is no sh")
def test_words_are_those_that_a_shell_finds(words):
    line = f"printf '%s\\0' first {' '.join(words)} # the end"
    printed = subprocess.run(["sh", "-c", line], capture_output=True, text=True).stdout
    assert split_commands(line)[0].words[2:] == printed.split("\0")[:-1]
