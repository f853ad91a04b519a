"""`fleet-memory hook`: standard library only, no scan of the store, and always exit 0."""
