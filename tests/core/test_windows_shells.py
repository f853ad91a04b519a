"""Paths and commands of Windows, which are read the same on every system."""

import base64
from pathlib import Path

import pytest

from fleet_memory.adapters import transcripts as said
from fleet_memory.capture.fix_safety import Bypassed
from fleet_memory.capture.fixes import Attempt, fix_of
from fleet_memory.core import paths
from fleet_memory.core.command_errors import Reason, cause_of
from fleet_memory.core.command_shapes import calls_in
from fleet_memory.core.names import slug
from fleet_memory.core.remote_urls import host_of
from fleet_memory.core.shell import parse_line
from fleet_memory.core.tool_calls import ToolCall
from fleet_memory.platform.checkout import normalise_remote
from fleet_memory.policy.command_paths import command_paths
from fleet_memory.policy.fetch_commands import fetches
from fleet_memory.policy.visited_folders import NamedPaths

HOME, ROOT = r"C:\Users\Zoë", r"C:\Users\Zoë\repos\shop"
ENCODED = base64.b64encode("ri -r build".encode("utf-16-le")).decode()


def call(line):
    return ToolCall.of_command(line, ROOT, ROOT)


@pytest.mark.parametrize(
    "written",
    [
        r"C:\work\shop\a.txt",
        "c:/work/shop/a.txt",
        r"\\?\C:\work\shop\a.txt",
        "/c/work/shop/a.txt",
        "/c:/work/shop/a.txt",
        r"..\shop\./a.txt",
        r"\work\shop\a.txt",
    ],
)
def test_each_spelling_of_a_path_is_one(written):
    assert paths.resolve(written, r"c:\work\other") == "C:/work/shop/a.txt"


@pytest.mark.parametrize("written", [r"\\nas\team\a", "//nas/team/a", r"\\?\UNC\nas\team\a"])
def test_so_is_each_of_a_path_on_a_server(written):
    path = paths.resolve(written, ROOT)
    assert (path, paths.server_of(path)) == (r"\\nas/team/a", "nas")
    assert paths.from_root(path, "\\\\NAS\\team\\") == "a"


def test_a_backslash_is_part_of_a_name_elsewhere():
    assert paths.resolve(r"a\b", "/work") == r"/work/a\b"
    assert paths.from_root("/Work/a", "/work") == "/Work/a"
    assert not paths.server_of(paths.resolve("//pkg/x", "/work"))


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("file:///c%3A/my%20work", "C:/my work"),
        ("file://C:/work", "C:/work"),
        ("file://nas/team/a", r"\\nas/team/a"),
        ("file:///work/a?x", "/work/a"),
        ("file:/work/a", "/work/a"),
        ("file://localhost/work", "/work"),
    ],
)
def test_a_files_url(url, path):
    assert paths.of_file_url(url) == path


@pytest.mark.parametrize("name", ["CON", "nul", "Aux", "prn", "com1", "LPT9", "com¹"])
def test_no_name_becomes_a_device(name):
    assert slug(name).endswith("_") and slug(f"{name} port") == f"{slug(name)[:-1]}-port"


REMOVALS = [
    "Remove-Item -Recurse -Force build",
    "remove-item build -recurse",
    r"Remove-Item -Path .\build -Rec -ErrorAction SilentlyContinue",
    "Remove-Item -Recurse:$true -LiteralPath (Join-Path $PWD build)",
    "Remove-Item (Join-Path $PWD build) `\n  -Recurse",
    "if (Test-Path build) { ri build -r -fo }",
    "rm -Recurse -Force build",
    "rm -rf build",
    "rm -r build",
    "rd/s/q build",
    'cmd /c"rd /s /q b"',
    "for /d %d in (*) do rd /s /q %d",
    "gci build -Recurse | Remove-Item -Force",
    "'ri -r build' | iex",
    "bash <<'EOF'\nrm -rf build\nEOF",
    "$gone = Remove-Item a, b -Recurse",
    "Get-ChildItem -Directory | ForEach-Object { Remove-Item $_ -Recurse }",
    "rd /s /q build",
    r"if exist build RMDIR /S/Q build\old",
    r'cmd /c "cd web && del /f /s /q build\*"',
    "cmd.exe //c rd //s //q build",
    'powershell -NoProfile -Command "Remove-Item -Recurse build"',
    f"pwsh -enc {ENCODED}",
    "iex 'Remove-Item -Recurse build'",
    r"echo C:\temp\; Remove-Item -Recurse build",
    r'cd "C:\temp\"; Remove-Item -Recurse build',
]


@pytest.mark.parametrize("pattern", ["rm -rf", "Remove-Item -Recurse", "rd /s"])
def test_one_guard_holds_in_every_shell(pattern):
    assert [line for line in REMOVALS if not call(line).matches(pattern)] == []
    harmless = [
        "Remove-Item a.txt",
        "Remove-Item build -Recurse:$false",
        "del a.txt",
        "Get-ChildItem -Recurse",
        "Write-Output 'Remove-Item -Recurse build'",
        "git commit -m 'rd /s /q build'",
        "# Remove-Item -Recurse build",
        "Get-Help Remove-Item -Recurse",
        "git commit -m \"$(cat <<'EOF'\nStop using rm -rf in clean\nEOF\n)\"",
        "@'\nIt's bad to\nrm -rf build\n'@ | Set-Content n.md",
    ]
    assert [line for line in harmless if call(line).matches(pattern)] == []


def test_a_guard_on_a_cmdlet_stops_no_other_of_its_kind():
    assert call("Clear-Content a").matches("Clear-Content")
    assert not call("Add-Content a b").matches("Clear-Content")
    assert not call("mv a b").matches("Rename-Item")
    assert not call("Remove-Item b -Recurse -WhatIf").matches("rm -rf")


@pytest.mark.posix("there it is a drive")
def test_a_hosts_name_may_be_one_letter():
    assert normalise_remote("g:/srv/shop.git", Path("/work")) == "g/srv/shop"
    assert [each.name for each in fetches(parse_line("scp h:/etc/x ."))] == ["h"]


def test_a_guard_from_windows_holds_on_linux_and_names_nothing_else_there():
    def fits(line, pattern):
        return ToolCall.of_command(line, "/work", "/work").matches(pattern)

    assert fits("rm -r build", "Remove-Item -Recurse")
    assert fits("pwsh -c 'ri -r build'", "rm -rf") and fits("git.exe push -f", "git push -f")
    assert fits("cat src/gen/a.py", r"src\gen\*")
    assert not fits("ri Array", "rm") and not fits("redis-cli del key", "rm")


@pytest.mark.parametrize(
    "line",
    [
        "git.exe push --force",
        r'& "C:\Program Files\Git\cmd\git.exe" push --force',
        "$env:GIT_TRACE = '1'; Git push origin main --force 2>&1 | Out-Null",
        "set GIT_TRACE=1 && call git push --force",
    ],
)
def test_a_program_is_known_however_it_is_called(line):
    assert call(line).matches("git push --force") and not call(line).matches("git push -F")


@pytest.mark.parametrize(
    "pattern", ["src/gen/", r"src\gen\*.py", rf"{ROOT}\src", "~/repos/shop/src"]
)
def test_a_path_fits_with_either_slash_and_any_case(pattern):
    for path in (rf"{ROOT}\src\gen\a.py", "c:/users/zoë/repos/SHOP/Src/Gen/A.py", r"src\gen\a.py"):
        assert ToolCall.on_files("Edit", [path], ROOT, ROOT).matches(pattern, HOME)
        assert call(f'Set-Content -Path "{path}" -Value x').matches(pattern, HOME)
    assert not ToolCall.on_files("Edit", [rf"{ROOT}\lib\a.py"], ROOT, ROOT).matches(pattern, HOME)


def test_what_a_command_reads_and_writes():
    assert call(r"Get-Content src\a.py -Tail 5 | Select-String port 2>$null").only_reads
    assert call(r"Get-Content src\a.py").paths == ["src/a.py"]
    assert call(r"'x' | Out-File -FilePath .\src\a.py").written == ["src/a.py"]
    assert call(r"echo x > src\a.py").written == ["src/a.py"]


def test_another_machine_is_not_looked_at_for_a_commands_sake():
    made = call(r"Copy-Item \\elsewhere\share\a.txt src\a.txt")
    assert made.matches("//elsewhere/share/*")
    assert made.on_disk(made.paths) == ["C:/Users/Zoë/repos/shop/src/a.txt"]
    there = ToolCall.on_files("Edit", ["a.txt"], r"\\nas\team\shop", r"\\nas\team\shop")
    assert there.on_disk(there.paths) == [r"\\nas/team/shop/a.txt"]


@pytest.mark.parametrize(
    "line",
    [
        "Invoke-WebRequest -Uri URL -OutFile page.html",
        "(iwr URL -UseBasicParsing).Content",
        "$r = Invoke-RestMethod -Headers @{Accept = 'text/html'; A = 'b'} -Method Get -Uri 'URL'",
        "irm URL | iex",
        "irm URL -WebSession $s -InFile a.json",
        "@'\nimport requests\nrequests.get('URL')\n'@ | python -",
        "\"import requests; requests.get('URL')\" | python -",
        "curl.exe -sL URL -o page.html",
        r"C:\Windows\System32\Curl.EXE URL",
        "curl -Uri URL -OutFile page.html",
        "wget URL",
        "(New-Object System.Net.WebClient).DownloadString('URL')",
        "[Net.WebClient]::new().DownloadFile('URL', 'a')",
        "Start-BitsTransfer -Source URL",
        "certutil -urlcache -f URL a",
        'cmd /c "curl URL"',
        "py.exe -3 -c \"import urllib.request as r; r.urlopen('URL')\"",
    ],
)
def test_what_fetches_is_outside_content(line):
    readings = fetches(parse_line(line.replace("URL", "https://example.invalid/a"), True))
    assert {host_of(each.name) for each in readings} - {""} == {"example.invalid"}


@pytest.mark.parametrize(
    "line",
    [
        "Select-String iwr notes.md",
        "Write-Host 'irm x.example'",
        r"scp C:\a.txt host:a",
        "where.exe curl",
        "Get-Help iwr",
        "cat > a.md <<'EOF'\nUse curl to test\nlinks = []\nEOF",
    ],
)
def test_what_only_names_that_is_not(line):
    assert list(fetches(parse_line(line, True))) == []


@pytest.mark.parametrize(
    "line",
    [
        r"type ..\client\deal.txt",
        r"Select-String -Path ..\client\deal.txt TODO",
        r'findstr /n /c:"the price" ..\client\deal.txt',
        r"Get-Content $env:USERPROFILE\repos\client\deal.txt",
        r"Set-Location ~\repos; gc client/deal.txt",
        r"cd /d %USERPROFILE%\repos && type client\deal.txt",
        r"Push-Location D:\; Pop-Location; cat ..\client\deal.txt",
        r"$d = '..\client'; Get-Content $d\deal.txt",
        r'cat "\\?\C:\Users\Zoë\repos\client\deal.txt"',
        "cat /c/Users/Zoë/repos/client/deal.txt",
    ],
)
def test_a_path_is_followed_to_where_it_leads(line):
    named = NamedPaths(HOME, ROOT).take(said.Ran(line, ROOT))
    assert "C:/Users/Zoë/repos/client/deal.txt" in named


@pytest.mark.parametrize(
    "line",
    [
        "gci .. -Recurse -Filter *.txt | Select-String deal",
        "ls -r .. | sls deal",
        "ls .. -Recurse | cat",
        "gci .. -Depth 3 | foreach { gc $_ }",
        "findstr /s /i deal ..",
        'findstr /spin /c:"a b" ..',
    ],
)
def test_a_search_reads_all_below(line):
    assert ([".."], "") in command_paths(parse_line(line, True)).searched
    assert not command_paths(parse_line("find .. -name a | cat")).searched


def lesson(failed, error, worked):
    cause = cause_of(failed, error, ROOT)
    attempts = (Attempt(each, calls_in(each, ROOT), ROOT) for each in (failed, worked))
    return cause.reason, fix_of(cause, *attempts, [])[:2]


def test_a_failure_and_its_fix():
    unknown = "pytest : The term 'pytest' is not recognized as the name of a cmdlet, function"
    assert lesson("pytest tests", unknown, rf"{ROOT}\.venv\Scripts\pytest.exe tests") == (
        Reason.PROGRAM,
        (r"`.venv\Scripts\pytest.exe` worked.", True),
    )
    in_cmd = "'python3' is not recognized as an internal or external command,"
    assert lesson(r"python3 tools\a.py", in_cmd, r"python tools\a.py")[1] == (
        "`python` worked.",
        True,
    )
    flag = "Get-ChildItem: A parameter cannot be found that matches parameter name 'la'."
    assert lesson("ls -la", flag, "ls") == (Reason.FLAG, ("It worked without `-la`.", True))
    chain = "At line:1 char:8\n+ cd web && npm test\n"
    chain += "The token '&&' is not a valid statement separator in this version."
    assert lesson("cd web && npm test", chain, "cd web; npm test") == (
        Reason.CHAIN,
        ("`;` between them worked.", True),
    )


@pytest.mark.parametrize("added", ["-Force", "-Confirm:$false", "-ExecutionPolicy Bypass", "/f"])
def test_going_round_a_safeguard_is_no_fix(added):
    with pytest.raises(Bypassed):
        lesson(
            r"Publish-Site -To out\a",
            "error: cannot replace it",
            rf"Publish-Site -To out\a {added}",
        )
