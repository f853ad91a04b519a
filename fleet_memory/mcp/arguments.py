"""Coercing a tool call's arguments, as models really send them, to the tool's JSON Schema."""

import json
import re
from collections.abc import Mapping
from typing import Any

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.redaction import without_private_parts

Schema = Mapping[str, Any]

_VERBATIM = ("old", "new")
"""Arguments taken as they are: their whitespace counts, and an empty `new` deletes `old`."""
_FREE_TEXT = (*_VERBATIM, "add_fact", "remove_fact")
_STORED = ("name", "description", "body", "new", "add_fact", "reason", "cues", "triggers")
_NOTHING = ("null", "none", "undefined")
_LONGEST_VALUE = 4
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_EXAMPLES = {
    "string": "text",
    "integer": "a whole number, such as 3",
    "boolean": "true or false",
    "array": "a JSON list",
    "object": "a JSON object",
}
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_SWALLOWED = re.compile(
    r"""(?:</[\w:]+>|^|(?<=[.!?] ))\s{0,20}"""
    r"""<(?:(?:\w+:)?parameter(?: name)?=["']?(\w+)["']?(?: \w+="\w+")?>"""
    r"""|arg_key>(\w+)</arg_key>|(\w+)>)"""
    r"""(?=([^<]*))""",
    re.MULTILINE,
)
_END_OF_A_CALL = re.compile(r"[\S\n]</(?:\w+:)?(\w+)>(?:\s*</[\w:]+>){0,3}\s*\Z")


def normalise_arguments(arguments: Any, schema: Schema) -> dict[str, Any]:
    """Return the arguments in the schema's types, without optional ones that are placeholders."""
    return dict(_coerce(arguments or {}, schema, "arguments"))


def _coerce(value: Any, schema: Schema, label: str) -> Any:
    kind = schema["type"]
    if isinstance(value, str) and kind != "string":
        value = _from_text(value, schema)
    match kind, value:
        case "string", str() if "enum" in schema:
            if (word := value.strip().lower()) not in schema["enum"]:
                raise InvalidInput(f"`{label}` must be one of {', '.join(schema['enum'])}.")
            return word
        case ("string", str()) | ("boolean", bool()):
            return value
        case "string", int() | float() if not isinstance(value, bool):
            return _coerce(str(value), schema, label)
        case "boolean", 0 | 1:
            return bool(value)
        case "integer", int() | float() if not isinstance(value, bool) and value % 1 == 0:
            if abs(value) >= (2**53 if label == "before" else 2**31):
                raise InvalidInput(f"`{label}` is out of range.")
            return int(value)
        case "array", list() | dict() | str():
            given = value if isinstance(value, list) else [value]
            items = ((f"{label}[{at}]", item) for at, item in enumerate(given))
            meant = ((at, item) for at, item in items if not _is_filler(item))
            return [_coerce(item, schema["items"], at) for at, item in meant]
        case "object", dict():
            return _object(value, schema, label)
    raise InvalidInput(f"`{label}` must be of type {kind}: send {_EXAMPLES[kind]}.")


def _from_text(text: str, schema: Schema) -> Any:
    if schema["type"] == "boolean":
        return _BOOLEANS.get(text.strip().lower(), text)
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        if text.lstrip().startswith(("[", "{")):
            return None
        is_a_link = schema.get("required") == ["target"]
        return {"target": text} if is_a_link else text


def _object(given: dict[str, Any], schema: Schema, label: str) -> dict[str, Any]:
    known, required = schema["properties"], schema.get("required", ())
    used = (key for key in given if key in required or not _is_unused(key, given, known.get(key)))
    meant = {key: given[key] for key in used if given[key] is not None}
    for key, value in meant.items():
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str) and "<" in text and key != "old":
                _refuse_markup(key, text, schema)
    for key in meant.keys() - known.keys():
        raise InvalidInput(f"Unknown key {key[:40]!r} in `{label}`. Known: {', '.join(known)}.")
    for key in required:
        if key not in meant:
            raise InvalidInput(f"`{key}` is missing from `{label}`.")
    found = {key: _coerce(value, known[key], key) for key, value in meant.items()}
    return {key: value for key, value in found.items() if key in required or not _is_empty(value)}


def _is_unused(key: str, given: Mapping[str, Any], schema: Schema | None) -> bool:
    value = given[key]
    if key in _VERBATIM and isinstance(value, str):
        return not (value or (key == "new" and given.get("old")))
    if schema and schema["type"] == "boolean" and value in (0, False):
        return False
    says_nothing = isinstance(value, str) and value.strip().lower() in _NOTHING
    says_nothing |= value == "0" and key in ("since", "until")
    return _is_blank(value) or (says_nothing and key not in _FREE_TEXT)


def _is_filler(item: Any) -> bool:
    """Return whether a list item is a placeholder, such as a link with a relation but no target."""
    lacks_target = isinstance(item, dict) and "target" in item and _is_blank(item["target"])
    return lacks_target or _is_blank(item)


def _is_blank(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_blank, value.values() if isinstance(value, dict) else value))
    return not (value.strip() if isinstance(value, str) else value)


def _is_empty(value: Any) -> bool:
    """Return whether a coerced value is empty, as those parsed from `"0"` and `"[]"` are."""
    return value == [] or (type(value) is int and value == 0)


def _refuse_markup(key: str, text: str, schema: Schema) -> None:
    """Refuse a value that runs on into the call's later arguments, or that is marked private."""
    prose = re.sub("[<‹](/?)｜\\w+｜", r"<\1", _CODE.sub("code", text))
    if key in _STORED and without_private_parts(prose) != prose:
        raise InvalidInput(f"`{key}` has a <private> part, which is never stored. Leave it out.")
    ending = _END_OF_A_CALL.search(prose[-200:])
    tags = (key, "parameter", "invoke", "function_calls", "tool_call")
    is_leaked = bool(ending and ending[1] in tags and f"<{ending[1]}" not in prose)
    for found in _SWALLOWED.finditer(prose):
        other, value = found[1] or found[2] or found[3], found[4].strip()
        closed, before = re.match(r"</(?:\w+:)?(\w+)>", found[0]), prose[: found.start()]
        is_cut_off = closed and closed[1] in (key, "parameter") and f"<{closed[1]}" not in before
        if found[3] and not is_cut_off:
            continue
        if other in schema["properties"]:
            # A note about such markup goes on in sentences after it.
            length = len(value.split())
            is_a_value = length <= 1 or value.startswith(("[", "{"))
            is_a_value |= bool(is_cut_off) and length <= _LONGEST_VALUE and value[-1:] != "."
            is_leaked |= is_a_value or other in schema.get("required", ())
    if is_leaked:
        raise InvalidInput(
            f"`{key}` holds the markup of a tool call, so later arguments were swallowed into it. "
            "Nothing was done. Call again with each argument on its own. If that markup is what "
            "you mean to save, put it in backticks."
        )
