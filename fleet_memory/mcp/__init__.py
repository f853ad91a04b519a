"""`fleet-memory mcp`: the memory tools over stdio. Starts on the standard library alone."""
