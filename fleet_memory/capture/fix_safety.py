"""Which fixes go round a safeguard, and which are plain enough to be taught unasked.

No list knows every dangerous flag. So a new flag is taught unasked only in place of one that its
program did not know, and the lists below merely narrow that.
"""

import posixpath
import re

from fleet_memory.core.command_errors import VAGUE, Cause, Reason
from fleet_memory.core.command_shapes import Call, is_flag, shapes_of
from fleet_memory.core.paths import from_root, server_of

_OVERRIDING = re.compile(
    r"(?i)force|admin|insecure|break-system|allow|skip|ignore|trust|unsafe|dangerous|bypass|husky"
    r"|deselect|exit-zero|pass-?with|approve|accept|legacy|hook|veri|disable|reject|gpg|strict"
    r"|--no-?(?!pager|colou?r|stat|edit|config)|=(?:false|off|no)\Z|policy|:\$false"
)
_FORCING = re.compile(r"-[A-Za-z]{0,3}[fkD][A-Za-z]{0,3}|/[fFqQyY]|g?sudo|doas|(?i:runas)")
_PRECAUTION = re.compile(
    r"--(?:dry-?run|check|frozen.*|locked|verify.*|.*-with-lease|strict|interactive|no-clobber)"
    r"|(?i:-whatif|-confirm)"
)
_CONFINING = re.compile(r"sandbox|jail|bwrap|chroot|unshare|safe|guard")
_GRAVE = re.compile(
    r"(?i)exec|eval|command|cmd|shell|script|config|require|import|plugin|load|pack\b|proxy|index"
    r"|registry|url|host|server|remote|delete|remove|purge|prune|hard|mirror|public|publish|prod"
    r"|write|privileged|update|reset|global|root|\b(?:yes|rm|with|add|all|cap)\b"
)
_PLAIN_FLAG = re.compile(r"--[a-z][a-z-]{1,30}(?:=[a-z\d,-]{0,30})?")
_ADDRESS = re.compile(r"://|@|\A[\w-]+(?:\.[\w-]+)+[:/]|\d(?:\.\d{1,3}){3}|\A\w[\w.-]*:(?:\d|/)")
_OF_THE_PROJECT = re.compile(r"(?:\./)?(?:\.?venv/(?:bin|Scripts)|node_modules/\.bin|)")
_OF_THE_SYSTEM = re.compile(r"(?:/usr(?:/local)?|/opt/homebrew|)/s?bin")
_PAST_AN_ALIAS = (("command",), ("env",), ("time",))
_QUOTING_NOTHING = (Reason.PATTERN, Reason.FOLDER, Reason.BANG, Reason.VARIABLE, Reason.CHAIN)


class Bypassed(Exception):
    """The command went round a safeguard, so nothing is to be learned from that failure."""


def refuse_bypass(old: Call, new: Call) -> None:
    before = {*old.variables, *old.words}
    added = [word for word in (*new.variables, *new.words) if word not in before]
    options = [word for word in added if word.startswith("-") or "=" in word]
    is_forced = not new.is_looking and any(map(_FORCING.fullmatch, added))
    skips_hooks = new.head[:2] == ("git", "commit") and any(re.match(r"-\w*n", w) for w in added)
    drops_care = any(map(_PRECAUTION.fullmatch, set(old.flags) - set(new.flags)))
    is_unconfined = old.program not in new.words and _CONFINING.search(old.program)
    if (
        is_forced
        or skips_hooks
        or drops_care
        or is_unconfined
        or any(map(_OVERRIDING.search, options))
    ):
        raise Bypassed


def is_the_same_work(cause: Cause, new: Call, root: str) -> bool:
    """Return whether only flags, quoting, paths in the project or a common runner have changed."""
    old = cause.call
    added = [word for word in new.words[1:] if word not in old.words]
    if any(_ADDRESS.search(from_root(each, root)) or server_of(each) for each in added):
        return False
    if cause.reason in _QUOTING_NOTHING:
        return True
    if not _is_the_same_program(cause, new, root) or set(new.variables) - set(old.variables):
        return False
    if any(re.match(r"[/\\~$%]|\.\.[/\\]|[A-Za-z]:", from_root(word, root)) for word in added):
        return False
    flags = list(filter(is_flag, added))
    if cause.reason is Reason.FLAG:
        # Without `-n` or `-i`, many programs do at once what they would have shown or asked.
        is_a_precaution = cause.subject in ("-n", "-i") and not old.is_looking
        return not is_a_precaution and all(_is_plain(each, new) for each in flags)
    if cause.reason not in (*VAGUE, Reason.TASK):
        return True  # its lesson quotes only the program
    before, after = (set("/".join(shapes_of(c.operands, root)).split("/")) for c in (old, new))
    return set(new.flags) == set(old.flags) and not flags and after <= {*before, "N"}


def _is_the_same_program(cause: Cause, new: Call, root: str) -> bool:
    old, folder = cause.call, posixpath.dirname(from_root(new.words[0], root).replace("\\", "/"))
    is_found_anew = new.words[0] != old.words[0] and not _OF_THE_PROJECT.fullmatch(folder)
    # What stood in the program's place may have been put there to stop it.
    if cause.reason in VAGUE and (is_found_anew or new.runner in _PAST_AN_ALIAS):
        return False
    is_alike = (old.family, old.head[1:]) == (new.family, new.head[1:])
    return is_alike and bool(not is_found_anew or _OF_THE_SYSTEM.fullmatch(folder))


def _is_plain(flag: str, call: Call) -> bool:
    """A single letter says nothing of what it does, unless the program only looks."""
    return bool(_PLAIN_FLAG.fullmatch(flag) or call.is_looking) and not _GRAVE.search(flag)
