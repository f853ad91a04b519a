"""Users' text and diffs as safe HTML: none of their tags, and nothing a browser would load."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from markupsafe import Markup, escape

from fleet_memory.core.diffs import LineMatcher, content_as_text
from fleet_memory.core.memory import Content
from fleet_memory.core.names import name_key
from fleet_memory.core.text import printable

_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_MENTION = re.compile(
    r"\[\[([^\[\]|#\n]{1,128})(?:#[^\[\]|\n]{0,200})?(?:\|([^\[\]\n]{0,200}))?\]\]"
)
_CITATION = re.compile(r"\[(\d{1,6})\]")
_MARKABLE = ("paragraph_open", "heading_open", "list_item_open", "tr_open", "fence", "code_block")
_KINDS = {"+": "added", "-": "removed", "~": "changed", "@": "gap"}


def markdown(
    text: str,
    mentions: Mapping[str, str] | None = None,
    cites: bool = False,
    marked: range = range(0),
) -> Markup:
    """Render Markdown as safe HTML. `mentions` maps name keys to the URLs for `[[names]]`.

    The blocks on the `marked` lines are highlighted, and the first has the id `passage`.
    """
    context = {"mentions": mentions or {}, "cites": cites, "marked": marked}
    return Markup(_parser().render(printable(text), context))


def prose(message: str) -> Markup:
    """Render one of our own messages as HTML, with the commands in backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(printable(message)))))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    parser.enable(["table", "strikethrough"])
    # Anything else stays text, a link to one of the console's own pages too.
    parser.validateLink = lambda url: bool(_ADDRESS.match(url))  # type: ignore[method-assign]
    parser.inline.ruler.before("link", "mention", _mention)
    parser.core.ruler.push("contain", _contain)
    parser.core.ruler.push("mark", _mark)
    parser.add_render_rule("image", _image)
    parser.add_render_rule("mention", _render_mention)
    return parser


def _mention(state: StateInline, silent: bool) -> bool:
    if found := _MENTION.match(state.src, state.pos, state.posMax):
        label, address = found[2] or found[1], state.env["mentions"].get(name_key(found[1]), "")
    elif state.env["cites"] and (found := _CITATION.match(state.src, state.pos, state.posMax)):
        label, address = found[0], f"#source-{found[1]}"
    else:
        return False
    if not silent:
        token = state.push("mention", "a", 0)
        token.content, token.info = label, address
    state.pos = found.end()
    return True


def _contain(state: StateCore) -> None:
    for token in state.tokens:
        if token.type.startswith("heading_"):  # the page has the first two levels
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        if style := token.attrs.pop("style", None):  # a cell's alignment; the policy bars styles
            token.attrSet("class", str(style).replace("text-align:", "align-"))
        for child in token.children or ():
            if child.type == "link_open":
                child.attrs |= {"rel": "noreferrer noopener", "target": "_blank"}


def _mark(state: StateCore) -> None:
    lines = state.env["marked"]
    spans = ((t, t.map) for t in state.tokens if t.type in _MARKABLE and t.map and not t.hidden)
    blocks = [t for t, (start, end) in spans if max(start, lines.start) < min(end, lines.stop)]
    for token in blocks:
        token.attrJoin("class", "marked")
    if blocks:
        blocks[0].attrSet("id", "passage")


def _render_mention(
    _: RendererHTML, tokens: Sequence[Token], at: int, options: OptionsDict, env: EnvType
) -> str:
    label, address = tokens[at].content, tokens[at].info
    shape = '<a href="{1}">{0}</a>' if address else '<span class="unresolved">{0}</span>'
    return str(Markup(shape).format(label, address))


def _image(
    _: RendererHTML, tokens: Sequence[Token], at: int, options: OptionsDict, env: EnvType
) -> str:
    shape = Markup('<span class="unloaded">Image, not loaded: {} ({})</span>')
    return str(shape.format(tokens[at].content or "no description", tokens[at].attrs["src"]))


class Line(NamedTuple):
    kind: str
    text: str


def diff_lines(diff: str) -> list[Line]:
    lines = printable(diff).splitlines()
    lines = lines[1:] if lines and lines[0].startswith("@@") else lines
    return [Line(_KINDS.get(x[:1], ""), "⋯" if x.startswith("@@") else x) for x in lines]


def side_by_side(
    ours: Content | None, theirs: Content | None, link_names: Mapping[str, str]
) -> tuple[list[Line], list[Line]]:
    one = printable(content_as_text(ours, link_names)).splitlines()
    other = printable(content_as_text(theirs, link_names)).splitlines()
    left: list[Line] = []
    right: list[Line] = []
    for tag, start, end, other_start, other_end in LineMatcher(one, other).get_opcodes():
        kind = "" if tag == "equal" else "changed"
        left += (Line(kind, text) for text in one[start:end])
        right += (Line(kind, text) for text in other[other_start:other_end])
    return left, right
