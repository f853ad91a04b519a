"""Detecting which shell commands fetch outside content, and from where.

Commands are parsed as agents usually write them. A deliberately hidden fetch can be missed.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from fleet_memory.adapters.transcripts import Reading
from fleet_memory.core.shell import CommandLine, Run
from fleet_memory.core.shell_syntax import Command, move

_WEB_CLIENTS = {"curl", "wget", "http", "https", "httpie", "xh", "curlie", "aria2c", "lynx", "w3m"}
_WEB_CLIENTS |= {"links", "elinks", "yt-dlp", "nc", "ncat", "socat", "telnet", "ftp", "websocat"}
_OPEN_ADDRESSES = {"pandoc", "markitdown", "trafilatura", "pdftotext", "certutil", "bitsadmin"}
_ABOUT_ITSELF = {"--version", "-V", "--help", "-h"}
_REMOTE_SHELLS = {"ssh", "scp", "sftp", "rsync"}
_FORGES = {"gh": "github.com", "glab": "gitlab.com"}
_GIT_FETCHES = {"fetch", "pull", "clone", "ls-remote"}
_REGISTRY_PAGES = {"view", "info", "show", "search"}
_INTERPRETER = re.compile(r"(python|py|node|tsx|ts-node|deno|bun|ruby|perl|php|pwsh)[\d.]*")
_NETWORK_CODE = re.compile(
    r"\burl(?:open|retrieve)\b|\b(?:requests|httpx|aiohttp|axios|https?)\.(?:get|post|request|"
    r"\w{0,9}(?:Client|Session))\s?\(|\bfetch\(|Net::HTTP|open-uri|LWP|Invoke-(?:WebRequest|RestMethod)"
    r"""|\b(?:get|open|load|read)\w{0,20}\(f?['"`]https?://"""
)
_ALSO_WORDS = {"http", "https", "links", "ftp"}
_TAKES_A_VALUE = re.compile(
    r"-[a-zA-Z]*[oHdDXuAFTwmbce]|--(output|header|data\S*|request|user\S*|json|form|max-time|"
    r"connect-timeout|retry|write-out|output-document)"
)
_READS_ADDRESSES = {"-K", "--config", "--input-file"}
_URL = re.compile(r"""\b[a-z][a-z0-9+]{1,9}://[^\s'"`<>)]+""", re.IGNORECASE)
_HOST = re.compile(r"(?:[^/@\s]+@)?([\w-]+(?:\.[\w-]+)+|localhost)(?:[:/]|$)")


def fetches(line: CommandLine) -> Iterator[Reading]:
    if any(map(_makes_a_web_client, line.commands)):  # its address stands in a command of its own
        urls = (url for each in line.commands for url in _URL.findall(" ".join(each.words)))
        yield from (Reading("host", url) for url in list(urls) or [""])
    for run in line.runs:
        # Behind a prefix, `tests/http` is a folder rather than a program.
        if not run.prefix or re.fullmatch(r"[^/]+|.*/s?bin/[^/]+", run.words[0]):
            yield from _fetches_of(run)


def _makes_a_web_client(command: Command) -> bool:
    """Return whether it is PowerShell's way to the classes of .NET that fetch."""
    is_about_a_class = "".join(command.words[:1]).lower().startswith(("new-object", "["))
    return is_about_a_class and bool(re.search(r"(?i)\bNet\.(?:Web|Http)", " ".join(command.words)))


def _fetches_of(run: Run) -> Iterator[Reading]:
    program, arguments = run.program, run.words[1:]
    if program in _WEB_CLIENTS:
        hosts = _hosts(["-o" if (program, a) == ("wget", "-O") else a for a in arguments])
        is_a_word = program in _ALSO_WORDS and run.prefix and "xargs" not in run.prefix
        asks_for_help = arguments and set(arguments) <= _ABOUT_ITSELF
        if hosts or not (is_a_word or asks_for_help):
            yield from (Reading("host", host) for host in hosts or [""])
    elif program in _REMOTE_SHELLS:
        yield from _remote_shell(program, arguments)
    elif program in _FORGES and not set(arguments) <= _ABOUT_ITSELF:
        named = (value for flag, value in itertools.pairwise(arguments) if flag == "--hostname")
        hosts = [*filter(_URL.fullmatch, arguments), *named]
        yield from (Reading("host", host) for host in hosts or [_FORGES[program]])
    elif program in _OPEN_ADDRESSES:
        yield from (Reading("host", each) for each in arguments if _URL.fullmatch(each))
    elif program == "git":
        yield from _git(arguments, run.command.folder)
    elif program in ("npm", "pnpm", "yarn") and set(arguments[:1]) & _REGISTRY_PAGES:
        yield Reading("host")
    elif _INTERPRETER.fullmatch(program):
        is_given_no_code = arguments in ([], ["-"])
        code = "\n".join([*arguments, *(run.inputs if is_given_no_code else run.command.inputs)])
        if _NETWORK_CODE.search(code):
            yield from (Reading("host", url) for url in _URL.findall(code) or [""])


def _hosts(arguments: Sequence[str]) -> list[str]:
    """Return the addresses that a web client is given. One that cannot be told is empty."""
    values = {at + 1 for at, word in enumerate(arguments) if _TAKES_A_VALUE.fullmatch(word)}
    hosts = []
    for at, word in enumerate(arguments):
        address = word.removeprefix("--url=")
        if _URL.match(address) or (at not in values and _HOST.match(address)):
            hosts.append(address)
        elif word in _READS_ADDRESSES or (at not in values and word[:1] == "$"):
            hosts.append("")
    return hosts


def _remote_shell(program: str, arguments: Sequence[str]) -> Iterator[Reading]:
    plain = _operands(arguments, "-[ipPoFlJe]")
    if program in ("ssh", "sftp"):
        yield from (Reading("host", word) for word in plain[:1])
    else:  # the last one is where the files go
        sources = (word.partition(":") for word in plain[:-1] if not re.match(r"[A-Z]:[/\\]", word))
        yield from (Reading("host", host) for host, colon, _ in sources if colon)


def _git(arguments: Sequence[str], folder: str) -> Iterator[Reading]:
    plain = _operands(arguments, "-[CcboXs]|--(depth|branch|origin|git-dir)")
    if plain[:2] in (["remote", "update"], ["submodule", "update"], ["submodule", "add"]):
        yield Reading("remote")
    elif plain and plain[0] in _GIT_FETCHES:
        moves = (value for flag, value in itertools.pairwise(arguments) if flag == "-C")
        name = "" if {"--all", "--multiple"} & set(arguments) else next(iter(plain[1:]), "origin")
        yield Reading("remote", name, functools.reduce(move, moves, folder))


def _operands(arguments: Sequence[str], takes_a_value: str) -> list[str]:
    """Return the words that are neither options nor the values of those that match the pattern."""
    values = {at + 1 for at, word in enumerate(arguments) if re.fullmatch(takes_a_value, word)}
    return [word for at, word in enumerate(arguments) if word[:1] != "-" and at not in values]
