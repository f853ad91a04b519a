"""Checking a tool call's arguments against the small part of JSON Schema that our tools use."""

from __future__ import annotations

from typing import Any

from fleet_memory.core.errors import InvalidInput

_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}


def validated(value: Any, schema: dict[str, Any], label: str = "arguments") -> Any:
    """The value without its nulls, which models send for arguments that they mean to omit."""
    if type(value) is not _TYPES[schema["type"]]:
        raise InvalidInput(f"`{label}` must be of type {schema['type']}.")
    if "enum" in schema and value not in schema["enum"]:
        raise InvalidInput(f"`{label}` must be one of {', '.join(schema['enum'])}.")
    if isinstance(value, int) and abs(value) >= (2**53 if label == "before" else 2**31):
        raise InvalidInput(f"`{label}` is out of range.")
    if isinstance(value, list):
        return [validated(item, schema["items"], f"{label}[{at}]") for at, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    given = {key: inner for key, inner in value.items() if inner is not None}
    known = schema["properties"]
    for key in given.keys() - known.keys():
        raise InvalidInput(f"Unknown key {key[:40]!r} in `{label}`. Known: {', '.join(known)}.")
    for key in schema.get("required", ()):
        if key not in given:
            raise InvalidInput(f"`{key}` is missing from `{label}`.")
    return {key: validated(inner, known[key], key) for key, inner in given.items()}
