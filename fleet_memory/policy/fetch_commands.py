"""Detecting which shell commands fetch outside content, and from where.

Commands are parsed as agents usually write them. A deliberately hidden fetch can be missed.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator, Sequence

from fleet_memory.adapters.transcripts import Reading
from fleet_memory.core.shell import SHELLS, parse_line

_WEB_CLIENTS = {"curl", "wget", "http", "https", "httpie", "xh", "curlie", "aria2c", "lynx", "w3m"}
_WEB_CLIENTS |= {"links", "elinks", "yt-dlp", "nc", "ncat", "socat", "telnet", "ftp", "websocat"}
_REMOTE_SHELLS = {"ssh", "scp", "sftp", "rsync"}
_FORGES = {"gh": "github.com", "glab": "gitlab.com"}
_GIT_FETCHES = {"fetch", "pull", "clone", "ls-remote"}
_REGISTRY_PAGES = {"view", "info", "show", "search"}
_INTERPRETER = re.compile(r"(python|node|deno|bun|ruby|perl|php|pwsh)[\d.]*")
_NETWORK_CODE = re.compile(
    r"urlopen|urlretrieve|\b(?:requests|httpx|aiohttp|axios|https?)\.(?:get|post|request|\w*Client|"
    r"\w*Session)|\bfetch\(|Net::HTTP|open-uri|LWP|Invoke-(?:WebRequest|RestMethod)"
)
_WRAPPERS = {"sudo", "env", "time", "timeout", "nohup", "nice", "xargs", "command", "exec", "watch"}
_WRAPPERS |= {"if", "then", "else", "elif", "while", "until", "do", "!", "{", "uv", "uvx", "npx"}
_WRAPPERS |= {"poetry", "pipx", "run", "stdbuf", "busybox"}
_WRAPPERS_VALUE = {"-u", "-g", "-I", "-s", "-k", "-d", "--with", "--from", "--python", "--project"}
_CONTAINERS = {"docker", "podman", "kubectl"}
_DEEPEST = 5
_TAKES_A_VALUE = re.compile(
    r"-[a-zA-Z]*[oHdXuAFTwmbce]|--(output|header|data\S*|request|user\S*|json|form|max-time|"
    r"connect-timeout|retry|write-out|output-document)"
)
_READS_ADDRESSES = {"-K", "--config", "--input-file"}
_URL = re.compile(r"""\b[a-z][a-z0-9+]{1,9}://[^\s'"`<>)]+""", re.IGNORECASE)
_HOST = re.compile(r"(?:[^/@\s]+@)?([\w-]+(?:\.[\w-]+)+|localhost)(?:[:/]|$)")


def fetches(command: str, depth: int = 0) -> Iterator[Reading]:
    if depth > _DEEPEST:
        yield Reading("host")
        return
    line, folder = parse_line(command), ""
    for inner in line.substituted:
        yield from fetches(inner, depth + 1)
    for words in filter(None, map(_strip_wrappers, line.commands)):
        if words[:1] in (["cd"], ["pushd"]):
            folder = os.path.join(folder, next(iter(words[1:]), "~"))
        else:
            is_piped_code = words[1:] in ([], ["-"]) and _INTERPRETER.search(words[0]) is not None
            inputs = line.here_documents or [command] * is_piped_code
            yield from _command_fetches(
                os.path.basename(words[0]), words[1:], inputs, folder, depth
            )


def _command_fetches(
    program: str, arguments: Sequence[str], inputs: Sequence[str], folder: str, depth: int
) -> Iterator[Reading]:
    """Yield what one simple command fetches. `inputs` are texts it may be given to run as code."""
    if program in _WEB_CLIENTS:
        yield from _web(["-o" if (program, a) == ("wget", "-O") else a for a in arguments])
    elif program in _REMOTE_SHELLS:
        yield from _remote_shell(program, arguments)
    elif program in _FORGES:
        hosts = list(filter(_URL.fullmatch, arguments))
        yield from (Reading("host", host) for host in hosts or [_FORGES[program]])
    elif program == "git":
        yield from _git(arguments, folder)
    elif program in ("npm", "pnpm", "yarn") and set(arguments[:1]) & _REGISTRY_PAGES:
        yield Reading("host")
    elif program in SHELLS:
        scripts = [" ".join(arguments)] if program == "eval" else arguments
        for script in [*scripts, *inputs]:
            yield from fetches(script, depth + 1)
    elif _INTERPRETER.fullmatch(program) and _NETWORK_CODE.search(
        code := "\n".join([*arguments, *inputs])
    ):
        yield from (Reading("host", url) for url in _URL.findall(code) or [""])


def _web(arguments: Sequence[str]) -> Iterator[Reading]:
    if arguments and set(arguments) <= {"--version", "-V", "--help", "-h"}:
        return
    values = {at + 1 for at, word in enumerate(arguments) if _TAKES_A_VALUE.fullmatch(word)}
    hosts = []
    for at, word in enumerate(arguments):
        address = word.removeprefix("--url=")
        if _URL.match(address) or (at not in values and _HOST.match(address)):
            hosts.append(address)
        elif word in _READS_ADDRESSES or (at not in values and word[:1] == "$"):
            hosts.append("")
    yield from (Reading("host", host) for host in hosts or [""])


def _remote_shell(program: str, arguments: Sequence[str]) -> Iterator[Reading]:
    values = {at + 1 for at, word in enumerate(arguments) if re.fullmatch("-[ipPoFlJe]", word)}
    plain = [word for at, word in enumerate(arguments) if word[:1] != "-" and at not in values]
    if program in ("ssh", "sftp"):
        yield from (Reading("host", word) for word in plain[:1])
    else:  # the last one is where the files go
        sources = (word.partition(":") for word in plain[:-1])
        yield from (Reading("host", host) for host, colon, _ in sources if colon)


def _git(arguments: Sequence[str], folder: str) -> Iterator[Reading]:
    with_value = ("-C", "-c", "--depth", "-b", "--branch", "-o", "--origin", "--git-dir")
    values = {at + 1 for at, word in enumerate(arguments) if word in with_value}
    plain = [word for at, word in enumerate(arguments) if word[:1] != "-" and at not in values]
    if plain[:2] in (["remote", "update"], ["submodule", "update"], ["submodule", "add"]):
        yield Reading("remote")
    elif plain and plain[0] in _GIT_FETCHES:
        moves = (value for flag, value in itertools.pairwise(arguments) if flag == "-C")
        name = "" if "--all" in arguments else next(iter(plain[1:]), "origin")
        yield Reading("remote", name, os.path.join(folder, *moves))


def _strip_wrappers(words: list[str]) -> list[str]:
    """Return the command's words from the real program on, skipping wrappers such as `sudo`."""
    for at, word in enumerate(words):
        program, rest = os.path.basename(word), words[at + 1 :]
        if program == "command" and rest[:1] in (["-v"], ["-V"]):
            break
        if program == "find":
            return _strip_wrappers(rest[rest.index("-exec") + 1 :]) if "-exec" in rest else []
        if program in _CONTAINERS:
            starts = (n for n, each in enumerate(rest) if each in (*SHELLS, "curl", "wget"))
            return rest[next(starts, len(rest)) :]
        is_an_option = at > 0 and (word[:1] in "-0123456789" or words[at - 1] in _WRAPPERS_VALUE)
        if not (program in _WRAPPERS or is_an_option or re.match(r"\w+=", word)):
            return words[at:]
    return []
