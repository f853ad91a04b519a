from __future__ import annotations

import difflib

from fleet_memory.core.memory import Content


def text_diff(before: str, after: str, labels: tuple[str, str] | None = None) -> str:
    lines = difflib.unified_diff(
        before.splitlines(), after.splitlines(), *(labels or ("", "")), lineterm=""
    )
    return "".join(f"{line}\n" for line in list(lines)[0 if labels else 2 :])


def content_diff(
    before: Content | None, after: Content | None, labels: tuple[str, str] | None = None
) -> str:
    return text_diff(spelled_out(before), spelled_out(after), labels)


def spelled_out(content: Content | None) -> str:
    if content is None or not content.name:
        return ""
    lines = [f"name: {content.name}", f"description: {content.description}"]
    lines += [f"type: {content.type}", *(["pinned"] if content.pinned else [])]
    lines += [f"link: {link.relation} {link.target}" for link in content.links]
    lines += [f"agent: {agent}" for agent in content.agents]
    return "\n".join([*lines, "", content.body])
