"""The commands of PowerShell and cmd, as the POSIX commands that do the same.

So one guard holds in every shell, and the rules on what fetches, reads or writes exist once.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence

from fleet_memory.core.paths import program_name

_TWINS = """
    rm: remove-item ri del erase rd rmdir rm
    cp: copy-item cpi copy xcopy robocopy cp
    mv: move-item rename-item mi move ren rni mv
    cat: get-content gc type cat
    ls: get-childitem get-item test-path gci gi dir ls
    grep: select-string sls findstr
    tee: set-content add-content clear-content out-file tee-object ac
    touch: new-item ni
    echo: write-output write-host
    head: select-object sort-object measure-object format-list format-table out-string out-null
    which: get-command gcm
    man: get-help help
    kill: stop-process taskkill spps
    curl: invoke-webrequest invoke-restmethod start-bitstransfer iwr irm curl wget
    eval: invoke-expression iex
"""
_TWIN_OF = {
    name: twin.rstrip(":")
    for twin, *names in map(str.split, _TWINS.strip().split("\n"))
    for name in names
}
_ALSO_POSIX = {"rm", "cp", "mv", "cat", "ls", "curl", "wget"}
"""These may be the real programs, so only a parameter that is plainly PowerShell's is changed."""
_DROPPED = "dropped with its value"
_PARAMETERS = {
    "recurse": "-r",
    "force": "-f",
    "path": "",
    "literalpath": "",
    "filepath": "",
    "destination": "",
    "uri": "",
    "source": "",
    "pattern": "-e",
    "outfile": "-o",
    "headers": "-H",
    "body": "-d",
    "method": "-X",
    **dict.fromkeys(("contenttype", "useragent", "timeoutsec", "erroraction", "value"), _DROPPED),
    **dict.fromkeys(("encoding", "itemtype", "totalcount", "tail", "context", "depth"), _DROPPED),
    **dict.fromkeys(("filter", "include", "exclude", "infile", "form", "credential"), _DROPPED),
    **dict.fromkeys(("websession", "sessionvariable", "token", "authentication"), _DROPPED),
    **dict.fromkeys(("maximumredirection", "maximumretrycount", "certificate"), _DROPPED),
}
"""PowerShell takes any start of a parameter's name. The first that fits counts."""
_SWITCHES = {"s": "-r", "e": "-r", "f": "-f", "q": "-f"}
_HAVE_SWITCHES = {"del", "erase", "rd", "rmdir", "dir", "xcopy", "robocopy", "taskkill"}


def has_a_twin(program: str) -> bool:
    return program.lower() in (*_TWIN_OF, *_TWIN_OF.values())


def as_posix(words: Sequence[str], on_windows: bool) -> list[str]:
    """Return a command as its POSIX twin. Off Windows, only names that are nothing else count."""
    name = program_name(words[0])
    is_a_file = name != words[0].rpartition("/")[2]
    twin = _TWIN_OF.get(name.lower(), "")
    is_certain = "-" in name or name in ("iwr", "irm")
    if twin and (is_certain or on_windows) and not (is_a_file and name in _ALSO_POSIX):
        arguments = list(_arguments(name.lower(), words[1:]))
        if "--whatif" in arguments:
            return ["echo", *arguments]
        if twin == "ls" and ("-r" in arguments or "-depth" in map(str.lower, words)):
            return ["find", *(each for each in arguments if each[:1] != "-")]
        return [name if name == "wget" else twin, *arguments]
    is_respelled = is_a_file or (on_windows and name != name.lower())
    return [name.lower() if is_respelled else words[0], *words[1:]]


def _arguments(name: str, words: Sequence[str]) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        if name == "findstr" and re.fullmatch(r"(?si)/c:.*|/[a-z]+", word):
            yield from ("-e", word[3:]) if ":" in word else ["-r"] * ("s" in word.lower())
            continue
        if name in _HAVE_SWITCHES and re.fullmatch(r"(?:/{1,2}[A-Za-z](?::[^/]*)?)+", word):
            switches = re.findall("/([a-z])", word.lower())
            yield from (_SWITCHES[each] for each in switches if each in _SWITCHES)
            continue
        given = re.fullmatch(r"(?s)[-–]([A-Za-z]+)(?::(.*))?", word)
        if not given or (name in _ALSO_POSIX and len(given[1]) < 2):
            yield word
            continue
        meant = (to for full, to in _PARAMETERS.items() if full.startswith(given[1].lower()))
        flag = next(meant, word if name in _ALSO_POSIX else f"--{given[1].lower()}")
        if flag == _DROPPED:
            _ = given[2] or next(rest, "")
        elif (given[2] or "").lower() != "$false":
            yield from filter(None, (flag, given[2]))


def scripts_of(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the text that a call of PowerShell or cmd runs, with its syntax."""
    program = program_name(words[0]).lower()
    for at, word in enumerate(words[1:], 1):
        flag, rest = word.lower(), words[at + 1 :]
        if program == "cmd" and (found := re.match("(?:/{1,2}[a-z]){0,9}?/{1,2}[ck]", flag)):
            rest = list(filter(None, [word[found.end() :], *rest]))
            quoted = (f'"{each}"' if " " in each and rest[1:] else each for each in rest)
            yield " ".join(quoted), "cmd"
            return
        if program == "cmd" or not flag[1:]:
            continue
        if "-encodedcommand".startswith(flag) or flag == "-ec":
            import base64

            with contextlib.suppress(ValueError):
                yield base64.b64decode("".join(rest[:1])).decode("utf-16-le"), "powershell"
            return
        if "-command".startswith(flag) or " " in word:
            yield " ".join(words[at + (" " not in word) :]), "powershell"
            return
