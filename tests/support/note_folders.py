"""Invented folders of Claude Code's notes, each as full as its index can be."""

import random
import re

from support.world import note

_WORDS = ["alder", "birch", "cedar", "dune", "ember", "fjord", "grove", "heath", "islet", "kelp"]
_HAN = "构建部署测试规则缓存队列索引日志配置网关订单"


def _fact(rng, tag, length, han=False):
    words = ("".join(rng.choices(_HAN, k=4)) if han else rng.choice(_WORDS) for _ in range(length))
    return f"{tag} {' '.join(words)}"[:length].strip()


def _sections(rng, count, facts, length, han=False):
    for number in range(count):
        yield f"## Topic {number}"
        yield from (f"- {_fact(rng, f'fact{number}x{n}', length, han)}" for n in range(facts))


def _pointers(rng, files, count, length):
    for number in range(count):
        kind = ("feedback", "project", "reference")[number % 3]
        name = f"the-note-about-subject-{number}"
        files[f"n{number}.md"] = note(name, _fact(rng, f"about{number}", 150), kind=kind)
        yield f"- [Title {number}](n{number}.md) — {_fact(rng, f'hint{number}', length)}"


def folder_of(shape):
    rng, files = random.Random(shape), {}
    lines = {
        "sections": lambda: [*_sections(rng, 20, 9, 134)],
        "short sections": lambda: [*_sections(rng, 100, 1, 234)],
        "one section": lambda: [*_sections(rng, 1, 10, 2_490)],
        "Chinese": lambda: [*_sections(rng, 20, 9, 134, han=True)],
        "pointers": lambda: ["# Index", *_pointers(rng, files, 150, 138)],
        "mixed": lambda: [
            *("# Shop", "## Backend", "### Never do this"),
            *_pointers(rng, files, 90, 100),
            *_sections(rng, 10, 9, 140),
        ],
        "comments": lambda: [
            *("<!--", *["A template's example."] * 40, "-->", *["<!-- Mind the limit. -->"] * 20),
            *_sections(rng, 20, 9, 134),
        ],
        "past the limit": lambda: [
            *_pointers(rng, files, 100, 100),
            *_sections(rng, 3, 60, 150),
        ],
    }[shape]()
    for number in range(30):
        files[f"stray{number}.md"] = note(f"stray-{number}", "x " * 90, kind="feedback")
    return files | {"MEMORY.md": "\n".join(lines) + "\n"}


SHAPES = (
    *("sections", "short sections", "one section", "Chinese"),
    *("pointers", "mixed", "comments", "past the limit"),
)


def missing(lines, text):
    """What the lines of an index say and the text does not: facts, headings, titles and hints."""
    wanted = []
    for line in re.sub(r"(?s)<!--.*?-->", "", "\n".join(lines)).split("\n"):
        if pointer := re.fullmatch(r"- \[(.+)\]\(n(\d+)\.md\) — (.+)", line):
            wanted += [pointer[1], f"the-note-about-subject-{pointer[2]} [", pointer[3]]
        else:
            wanted.append(line.lstrip("# "))
    return [each for each in wanted if each not in text]
