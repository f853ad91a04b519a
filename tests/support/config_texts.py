"""Strategies for config files, as people and programs write them."""

import json
import tomllib

from hypothesis import assume
from hypothesis import strategies as st

words = st.text("ab é界\"'\\#[]{}=,.$", max_size=6)
scalars = st.booleans() | st.integers(-9, 9) | words
hook_groups = st.lists(st.fixed_dictionaries({"hooks": st.just([{"command": "mine"}])}), max_size=2)
json_documents = st.fixed_dictionaries(
    {},
    optional={
        "model": scalars,
        "autoMemoryEnabled": st.booleans(),
        "env": st.dictionaries(
            st.just("CLAUDE_CODE_DISABLE_AUTO_MEMORY") | words, words, max_size=2
        ),
        "hooks": st.dictionaries(st.sampled_from(["SessionStart", "Stop"]), hook_groups),
        "permissions": st.dictionaries(
            st.sampled_from(["allow", "deny"]), st.lists(words, max_size=2)
        ),
        "mcpServers": st.dictionaries(words, st.just({"command": "x"}), max_size=2),
    },
)


@st.composite
def saved_somehow(draw, texts):
    text = draw(texts) + draw(st.sampled_from(["", "\n", "\n\n", " "]))
    text = text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))
    return (draw(st.sampled_from(["", "", "\ufeff"])) + text).encode()


json_texts = st.builds(
    json.dumps,
    json_documents,
    indent=st.sampled_from([None, 0, 2, 4, "\t"]),
    separators=st.sampled_from([None, (",", ":"), (" ,", " : ")]),
    ensure_ascii=st.booleans(),
)


@st.composite
def toml_texts(draw):
    tables = [
        "features",
        "features.proxy",
        "memories",
        "mcp_servers",
        "mcp_servers.a",
        'projects."/a"',
    ]
    keys = ["memories", "memory_tool", "use_memories", "apps", '"odd key"']
    values = ["true", "false", "'x # y'", '"""\n[features]\n"""', "[\n  [1], # one\n]", "nan"]
    top, sections = [], []
    for table in draw(st.lists(st.sampled_from(tables), unique=True)):
        pairs = draw(
            st.dictionaries(st.sampled_from(keys), st.sampled_from(values[:2]), max_size=2)
        )
        pairs |= draw(st.dictionaries(st.just("other"), st.sampled_from(values)))
        equals, end = draw(st.sampled_from([" = ", "="])), draw(st.sampled_from(["", "  # why"]))
        lines = [f"{key}{equals}{value}" for key, value in pairs.items()]
        style = draw(st.sampled_from(["header", "header", "dotted", "inline"]))
        if style == "header":
            sections += [f"[{table}]{end}", *(line + end for line in lines)]
            sections += draw(
                st.lists(st.sampled_from(["", "# note", "[[list]]\nn = 1"]), max_size=2)
            )
        elif style == "dotted":
            top += [f"{table}.{line}{end}" for line in lines]
        else:
            top.append(f"{table} = {{ {', '.join(lines)} }}{end}")
    text = "\n".join(top + sections)
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        assume(False)
    return text


markdown_texts = st.text("ab #`<!->\né", max_size=20)
