"""The use cases, each with its follow-up work. The CLI, MCP, hooks and web all call these."""
