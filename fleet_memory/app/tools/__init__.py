"""The implementation of the memory tools. Only the standard library is imported at start-up."""
