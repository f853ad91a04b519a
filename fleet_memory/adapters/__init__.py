"""The contract that plugins meet, and the manager that loads them."""
