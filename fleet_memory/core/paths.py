"""Paths as text, of either system, on whichever one we run.

A path of Windows is known by its drive or server. Here it is compared without regard to case, and
written with forward slashes: `C:/work/shop`, or `\\\\nas/work/shop`.
"""

import posixpath
import re


def is_windows(path: str) -> bool:
    """Return whether a path begins with a drive or a server. URLs have a slash before the drive."""
    if ":" not in path[:3]:
        return path[:2] == "\\\\"
    path = path.removeprefix("/")
    return path[1:3] in (":\\", ":/") and path[0].isalpha()


def is_absolute(path: str) -> bool:
    return path[:1] == "/" or is_windows(path)


def slashed(path: str) -> str:
    """Return a path of Windows in our one spelling, and any other as it is."""
    if not is_windows(path):
        return path
    path = re.sub(r"(?i)\A//[?.]/(?:unc(/)|(?=\w:))", r"\1\1", path.replace("\\", "/"))
    if path.startswith("//"):
        return f"\\\\{path[2:]}"
    path = path.removeprefix("/")
    return path[0].upper() + path[1:]


def resolve(path: str, folder: str) -> str:
    """Return a path as seen from a folder, without `.` and `..`. The disk is not looked at."""
    if not (is_windows(folder) or (is_windows(path) and not folder.startswith("/"))):
        return posixpath.normpath(posixpath.join(folder, path))
    import ntpath

    path = re.sub(r"\A/(?:cygdrive/)?([A-Za-z])(?:/|\Z)", r"\1:/", path)  # as Git Bash writes it
    return slashed(ntpath.normpath(ntpath.join(slashed(folder), slashed(path))))


def from_root(path: str, root: str) -> str:
    """Return a path from the root if it lies below that, and else the whole of it."""
    if not is_windows(root):
        return path.removeprefix(f"{root}/")
    path, start = slashed(path), f"{slashed(root).rstrip('/')}/"
    return path[len(start) :] if path[: len(start)].lower() == start.lower() else path


def without_root(text: str, root: str) -> str:
    """Return a text in which the paths below a folder begin from there."""
    if not is_windows(root):
        return text.replace(f"{root}/", "")
    start = re.escape(f"{slashed(root).rstrip('/')}/").replace("/", r"[\\/]")
    return re.sub(start, "", text, flags=re.IGNORECASE)


def last_part(path: str) -> str:
    return path.rpartition("/")[2].rpartition("\\")[2]


def program_name(word: str) -> str:
    """Return a program's name without its folder. One of Windows also loses its ending and case."""
    name = last_part(word)
    return name[:-4].lower() if name[-4:].lower() in (".exe", ".cmd", ".bat", ".ps1") else name


def server_of(path: str) -> str:
    """Return the machine that a path of Windows leads to, or "" if it is on a drive."""
    path = slashed(path)
    return path[2:].partition("/")[0].lower() if path.startswith("\\\\") else ""


def of_file_url(url: str) -> str:
    from urllib.parse import unquote

    host, slash, path = url.partition(":")[2].partition("?")[0].removeprefix("//").partition("/")
    is_local = host.lower() in ("", "localhost")
    start = "" if is_local else host if is_windows(f"{unquote(host)}/") else f"\\\\{host}"
    return slashed(unquote(start + slash + path))
