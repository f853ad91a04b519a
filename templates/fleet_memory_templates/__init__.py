"""The Jinja2 templates of fleet-memory."""
