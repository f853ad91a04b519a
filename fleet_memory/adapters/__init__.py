"""The interfaces that plugins implement, and the manager that loads them."""
