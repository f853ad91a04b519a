"""`fleet-memory mcp`: the memory tools over stdio. Start-up imports only the standard library."""
