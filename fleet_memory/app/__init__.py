"""The use cases, each with all its follow-up work. Every door calls these."""
