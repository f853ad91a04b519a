"""Folders of Markdown notes, with or without an index file, as agents keep them."""
